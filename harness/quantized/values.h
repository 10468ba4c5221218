// Between the integers of a quantized tensor and the real numbers that they stand for.
#pragma once

#include "ir/model.h"

namespace assay {

/// As f64. A value that is not quantized is returned as it is.
Tensor real_values(const Tensor& value, const SourceTensor& source);

/// `value` of the input `from`, as the input `to` of another file takes it. Quantizing rounds to
/// the nearest step and saturates.
Tensor as_input_of(const SourceTensor& to, const Tensor& value, const SourceTensor& from);

}  // namespace assay
