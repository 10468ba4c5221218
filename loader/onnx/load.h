#pragma once

#include "loader/load.h"

namespace assay::onnx {

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options);

}  // namespace assay::onnx
