// Loads an nnpackage as one model.
#pragma once

#include "loader/load.h"
#include "loader/nnpackage/package.h"

namespace assay::nnpackage {

/// A backend gets the models, and a MANIFEST written afresh. With one model, the program has that
/// model's format, so that a runtime that knows no packages can run it.
LoadedModel load(const Package& package, const std::string& path, const LoadOptions& options);

}  // namespace assay::nnpackage
