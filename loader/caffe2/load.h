// Caffe2: a predict net, and the init net that fills its weights.
#pragma once

#include "loader/load.h"

namespace assay::caffe2 {

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options);

}  // namespace assay::caffe2
