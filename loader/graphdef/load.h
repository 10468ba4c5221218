#pragma once

#include "loader/load.h"

namespace assay::graphdef {

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options);

}  // namespace assay::graphdef
