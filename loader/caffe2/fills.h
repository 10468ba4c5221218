// The operators that hold a tensor in their arguments.
#pragma once

#include <map>

#include "loader/blobs/node.h"

namespace assay::caffe2 {

/// By operator: GivenTensorFill and its kin.
const std::map<std::string, DType>& given_fills();
Tensor given_tensor(blobs::BlobNode& node);
/// The scalar of a ConstantFill.
Tensor fill_value(blobs::BlobNode& node);

/// An argument that names an element type, by its number or its name.
DType type_argument(blobs::BlobNode& node, std::string_view name, DType otherwise);

}  // namespace assay::caffe2
