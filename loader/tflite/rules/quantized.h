// What the quantized rules share: from a node's tensors to the parameters of kernels/fixed/.
#pragma once

#include "kernels/fixed/rounded.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {

/// Of a tensor with one scale and one zero point.
Affine affine_of(const TensorInfo& tensor);
inline Affine input_affine(const LiteNode& node, int i = 0) {
  return affine_of(node.input_info(i));
}

/// The real numbers that a fused activation lets through.
std::pair<float, float> range_of(Activation activation);
/// The node's result, within its fused activation.
Bounded result_range(const LiteNode& node);

/// Emits `op` with the rounding profile that was asked for.
Expr emit_rounded(const LiteNode& node, Rounded op, const Exprs& operands);

/// The elements of the quantized `x` as float32, by any layout of scales.
Expr dequantized(Expr x, const QuantizationParameters& parameters);

}  // namespace assay::tflite
