// The values that a file stores for its tensors.
#pragma once

#include "loader/tflite/file.h"

namespace assay::tflite {

/// Whether the tensor has a value before any operator runs.
bool has_initial_value(const TensorInfo& tensor);

/// Shares the file's bytes, unless they are packed or sparse. A variable without data holds zeros:
/// for int8, its zero point.
Tensor constant_of(const TensorInfo& tensor);

}  // namespace assay::tflite
