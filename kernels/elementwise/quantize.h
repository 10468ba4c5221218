// Between real numbers and quantized ones. Quantizing is two operators, a quotient with float noise
// and then an exact step, so that shadows show which elements may honestly land on either side.
//
// Scales and zero points broadcast to the first operand, whose shape the result has.
#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: q, zero point, scale, and an optional addend, which may broadcast the result.
/// (q - zero point)·scale + addend, rounded once to `to`.
struct Dequantize {
  static constexpr std::string_view kName = "dequantize";
  DType to = DType::f32;

  std::string attributes() const { return to_string(to); }
  static Traits traits() { return {.arithmetic = true, .elementwise = true}; }
  Type infer(Operands in) const;
  static Tensor eval(const Call& call);
  static Tensor noise(const Call& call, const Tensor& y, const Noise& target);
};

/// Operands: x, scale. x / scale, rounded once to `to`. Exact only by a power of two.
struct InSteps {
  static constexpr std::string_view kName = "in_steps";
  DType to = DType::f32;

  std::string attributes() const { return to_string(to); }
  static Traits traits() { return {.arithmetic = true, .elementwise = true}; }
  Type infer(Operands in) const;
  static Tensor eval(const Call& call);
  static Tensor noise(const Call& call, const Tensor& y, const Noise& target);
};

/// Operands: a number of steps, zero point. An integer type takes the nearest whole number of
/// steps, adds the zero point and clamps; a float type takes the sum as a cast would. The result
/// never falls as the first operand rises.
struct Quantize {
  static constexpr std::string_view kName = "quantize";
  DType to = DType::u8;
  bool saturate = true;    // of a float type; an integer type always does
  bool ties_away = false;  // from zero, and not to even

  std::string attributes() const;
  static Traits traits() { return {.elementwise = true, .step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

/// Each byte as several unsigned numbers along the last axis, the low bits first.
struct UnpackBits {
  static constexpr std::string_view kName = "unpack_bits";
  int bits = 4;

  std::string attributes() const { return fmt::format("bits={}", bits); }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: x, sigma. Gives x, which a runtime is free to round more coarsely, with that noise.
struct MayRound {
  static constexpr std::string_view kName = "may_round";

  static Traits traits() { return {.elementwise = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
  static Tensor noise(const Call& call, const Tensor& y, const Noise& target);
};

}  // namespace assay
