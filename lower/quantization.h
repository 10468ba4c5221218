// The quantization formulas that formats share: real = (quantized - zero point)·scale.
//
// Integer sums are exact. Every float that chooses an integer is rounded as a float32 runtime
// would round it and carries that noise, so a tie has two legal answers only if it is inexact.
#pragma once

#include <functional>

#include "kernels/elementwise/quantize.h"
#include "lower/expr.h"

namespace assay {

/// Both broadcast against the tensor that they describe. An empty zero point means 0.
struct Quantization {
  Expr scale;
  Expr zero_point;
};

/// A parameter of `x` made to broadcast: one element becomes a scalar, and a longer vector lies
/// along `axis`. An empty expression stays empty.
Expr per_axis(Expr parameter, Expr x, int64_t axis);
Quantization per_axis(const Quantization& quantization, Expr x, int64_t axis);
/// A parameter that must have one element, as a scalar.
Expr per_tensor(Expr parameter);

/// Applies an elementwise `function` to `x`, where each `block` elements along `axis` share one
/// element of the parameters, which have the rank of `x`. The last block may be short.
Expr by_blocks(Expr x, const Quantization& quantization, int64_t axis, int64_t block,
               const std::function<Expr(Expr, const Quantization&)>& function);

Expr dequantize(Expr q, const Quantization& from, DType to = DType::f32);
/// q·scale + addend, rounded once to float32.
Expr scale_and_add(Expr q, Expr scale, Expr addend);
/// x / scale, rounded to `precision`.
Expr in_steps(Expr x, Expr scale, DType precision = DType::f32);
/// Rounds `in_steps`.
Expr quantize(Expr x, const Quantization& to, const Quantize& how, DType precision = DType::f32);
/// Rounds a number of steps and adds the zero point.
Expr round_steps(Expr steps, Expr zero_point, const Quantize& how);

/// q - zero point, exactly, in a type that `MatMul` and `Conv` sum exactly if `q` holds integers.
Expr centred(Expr q, Expr zero_point);
/// The scale of a sum of products, in float32.
Expr product_scale(Expr a, Expr b);
/// Sums whose step is `scale`, quantized again by one float32 multiplier.
Expr requantize(Expr sums, Expr scale, const Quantization& to, const Quantize& how);

/// The u8 quantization that spans the elements of `x`, and 0. Its scale is 1 if all are 0.
Quantization spanning(Expr x);

/// Rounds to a grid of `bits` from `least` to `most`, which is moved to include 0 and is worked out
/// in float32. A narrow grid lacks its first level.
Expr fake_quantize(Expr x, Expr least, Expr most, int64_t bits, bool is_narrow);

}  // namespace assay
