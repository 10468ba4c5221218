// Numbers as strings, and back.
#pragma once

#include "ir/tensor.h"

namespace assay {

/// Integers in full, and floats to eight digits or as "NaN", "INF" or "-INF", as onnxruntime writes
/// them: ONNX does not say how many digits.
Tensor numbers_to_text(const Tensor& numbers);

/// 64-bit integers, without any fraction, if `type` is an integer type, and otherwise f64.
/// A string that is not a number is an error.
Tensor text_to_numbers(const Tensor& text, DType type);

}  // namespace assay
