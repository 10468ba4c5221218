// What the standard's quantized operators share with onnxruntime's.
#pragma once

#include "loader/onnx/rules.h"
#include "lower/quantization.h"

namespace assay::onnx {

/// The scale at input `first` and the optional zero point after it, each of one element.
Quantization read_quantization(OnnxNode& node, int first);

/// The exact sums of (a - its zero point)·(b - its zero point). Either zero point may be empty.
Expr integer_matmul(Expr a, Expr a_zero_point, Expr b, Expr b_zero_point);

/// A parameter of the left or right matrix of a product, made to broadcast by row or by column.
Expr per_row(Expr parameter);
Expr per_column(Expr parameter);

Expr quantize_linear(OnnxNode& node);
Expr dequantize_linear(OnnxNode& node);
/// QLinearConv with `x` in place of its first input.
Expr qlinear_conv(OnnxNode& node, Expr x);

}  // namespace assay::onnx
