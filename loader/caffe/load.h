// Caffe: a prototxt and its caffemodel, or either alone if it holds the whole net.
#pragma once

#include "loader/load.h"

namespace assay::caffe {

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options);

}  // namespace assay::caffe
