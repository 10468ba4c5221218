// Makes a model of a net.
#pragma once

#include "loader/blobs/node.h"
#include "loader/format.h"

namespace assay::blobs {

/// The second file, which must be of `format` too. The caller adds its path to errors.
Bytes open_weights(const LoadOptions& options, Format format);

/// The files for a backend, in which `taps` can be read after a run.
using Writer = std::function<Program(const Net&, const std::vector<std::string>& taps)>;

/// Cuts and lowers a net whose values have their names. `rules` must outlive the model.
LoadedModel lower(Net net, const Rules& rules, const LoadOptions& options, Writer write);

}  // namespace assay::blobs
