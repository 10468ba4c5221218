#pragma once

#include "loader/load.h"

namespace assay::graphdef {

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options);
/// Without the files that may lie beside `path`.
LoadedModel load_alone(const Bytes& file, const std::string& path, const LoadOptions& options);

}  // namespace assay::graphdef
