#include "kernels/fixed/curves.h"

#include <cmath>
#include <numbers>

#include "kernels/fixed/fixed_math.h"
#include "kernels/vector_math.h"

namespace assay::fixed {
namespace {

// The largest errors, in 16-bit steps, of the 16-bit `logistic` and `tanh` in arithmetic.h, which
// optimized kernels use in place of the table.
constexpr double kLogistic16Error = 7;
constexpr double kTanh16Error = 13;

/// With every operation rounded to `Real`.
template <class Real>
Real value_of(Function function, Real x) {
  const auto library = [](vm::Function which, Real of) {
    return static_cast<Real>(vm::apply(which, of));
  };
  const Real half = 0.5;
  switch (function) {
    case Function::sigmoid:
      return 1 / (1 + library(vm::Function::exp, -x));
    case Function::tanh:
      return library(vm::Function::tanh, x);
    case Function::elu:
      return x < 0 ? library(vm::Function::expm1, x) : x;
    case Function::gelu:
      return half * x * library(vm::Function::erfc, x * -(std::numbers::sqrt2_v<Real> / 2));
    case Function::gelu_tanh: {
      const auto gain = static_cast<Real>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
      const Real inner = gain * (x + static_cast<Real>(0.044715) * x * x * x);
      return half * x * (1 + library(vm::Function::tanh, inner));
    }
    case Function::hard_swish:
      return x * std::clamp<Real>(x + 3, 0, 6) / 6;
    case Function::exp:
      return library(vm::Function::exp, x);
    case Function::log:
      return library(vm::Function::log, x);
    case Function::sqrt:
      return std::sqrt(x);
    case Function::rsqrt:
      return 1 / std::sqrt(x);
    default:
      throw InternalError("that function has no quantized form");
  }
}

/// 65536·sigmoid(i / 24), raised by half of what a chord to the next sample would lose.
const std::array<int64_t, 256>& sigmoid_samples() {
  static const auto samples = [] {
    const auto at = [](double i) { return 65536 * value_of(Function::sigmoid, i / 24); };
    std::array<int64_t, 256> result{};
    for (int i = 0; i < 255; ++i) {
      result[i] = nearest_away(at(i) + (at(i + 0.5) - (at(i) + at(i + 1)) / 2) / 2);
    }
    result.back() = 65535;
    return result;
  }();
  return samples;
}

/// The 16-bit sigmoid or tanh, whose results have 15 fraction bits.
Math::Exact from_sigmoid_samples(bool is_tanh, float from) {
  // The operand is brought to a step of 1 / (3·4096).
  const std::optional<int> exponent = exponent_of(from);
  double multiplier = from * 4096.0 * 3;
  int shift = 0;
  if (exponent == -12 || (is_tanh && exponent == -11)) {
    multiplier = exponent == -12 ? 3 : 6;
  } else {
    for (; multiplier <= 32767.0 / 2 && shift <= 30; ++shift) multiplier *= 2;
  }
  return [=, whole = nearest_away(std::trunc(multiplier))](int64_t q, int64_t) {
    const auto& samples = sigmoid_samples();
    const int64_t x = shift_half_up(q * whole, shift);
    const int bits = is_tanh ? 8 : 9;
    const int64_t index = std::abs(x) >> bits;
    int64_t upper = is_tanh ? 0xffff << 8 : 0x7fff << 10;
    if (index < 255) {
      const int64_t rest = std::abs(x) - (index << bits);
      upper = (samples[index] << bits) + rest * (samples[index + 1] - samples[index]);
    }
    if (is_tanh) return shift_half_away(x >= 0 ? upper - (1 << 23) : (1 << 23) - upper, 8);
    return shift_half_up(x >= 0 ? upper : (1 << 25) - upper - 1, 10);
  };
}

/// In 16-bit arithmetic, on the operand times 128.
Math::Exact hard_swish(float from, float to) {
  const float fine = from / 128;
  const Multiplier result = multiplier_of(fine / to);
  const Multiplier gate = multiplier_of(fine / (3.0F / 32768));
  return [=](int64_t q, int64_t) {
    const int64_t x = q * 128;
    int64_t ramp = saturate(x << std::clamp(gate.shift - 1, 0, 16), 16);
    ramp = high_product(ramp, short_significand(gate), 16);
    ramp = gate.shift > 0 ? saturate(2 * ramp, 16) : shift_half_away(ramp, -gate.shift);
    const int64_t scaled = high_product(x, short_significand(result), 16);
    const int64_t gated = ((ramp + 32768) >> 1) * scaled / 32768;
    return shift_half_away(gated << std::clamp(result.shift, 0, 16), -result.shift);
  };
}

Math::Exact inverse_sqrt_of_bytes(float from, float to, Rounding rounding) {
  const Multiplier by = multiplier_of(1.0 / (std::sqrt(from) * to));
  return [=](int64_t q, int64_t) -> int64_t {
    if (q <= 0) return INT32_MAX;
    const Multiplier root = inverse_sqrt(q);
    const int64_t fraction = scale(1, {root.significand, root.shift + 20}, rounding);
    return scale(fraction, {by.significand, by.shift - 20}, rounding);
  };
}

Math::Exact exact_curve(Function function, const Affine& from, const Bounded& to,
                        Rounding rounding) {
  const bool is_wide = from.dtype == DType::i16;
  const auto real = [from](int64_t q) { return from.scale * static_cast<float>(q); };
  const std::function<float(float)> defined = [=](float x) {
    const bool has_pole = function == Function::log || function == Function::rsqrt;
    if (!has_pole || x > 0) return value_of(function, x);
    return static_cast<float>((function == Function::log ? to.low : to.high) - to.zero_point) *
           to.scale;
  };
  if (function == Function::sqrt) {  // TFLite truncates this one
    return
        [=](int64_t q, int64_t) { return nearest_away(std::trunc(defined(real(q)) / to.scale)); };
  }
  if (function == Function::hard_swish && !is_wide) return hard_swish(from.scale, to.scale);
  if (function == Function::rsqrt && !is_wide)
    return inverse_sqrt_of_bytes(from.scale, to.scale, rounding);
  if (!is_wide) {
    return [=](int64_t q, int64_t) { return nearest_away(defined(real(q)) * (1 / to.scale)); };
  }
  if ((function == Function::sigmoid || function == Function::tanh) &&
      exponent_of(to.scale) == -15) {
    return from_sigmoid_samples(function == Function::tanh, from.scale);
  }
  return [=, table = Interpolated::of(defined, {from.scale, from.zero_point},
                                      {to.scale, to.zero_point})](int64_t q, int64_t) {
    return table(q + from.zero_point) - to.zero_point;
  };
}

}  // namespace

template <class Real>
Interpolated Interpolated::of(const std::function<Real(Real)>& function, Grid from, Grid to) {
  const auto real = [](Grid of, int64_t q) {
    return static_cast<Real>(of.scale) * static_cast<Real>(q - of.zero_point);
  };
  const Real first = real(from, INT16_MIN);
  const Real last = real(from, INT16_MAX);
  const Real step = (last - first) / 512;
  const Real gain = 65536 / (real(to, INT16_MAX) - real(to, INT16_MIN));
  const auto steps = [&](Real x) { return function(x) * gain; };
  const auto sample = [](Real value) {
    return static_cast<int16_t>(saturate(nearest_away(value), 16));
  };
  Interpolated table;
  for (int i = 0; i < 512; ++i) {
    // Each sample gives up half of the error at the middle of its interval.
    const Real x = first + static_cast<Real>(i) * step;
    const Real here = std::round(steps(x));
    const Real chord = std::round((steps(first + static_cast<Real>(i + 1) * step) + here) / 2);
    table.samples_[i] = sample(here - std::round((chord - std::round(steps(x + step / 2))) / 2));
  }
  table.samples_.back() = sample(steps(last));
  return table;
}
template Interpolated Interpolated::of(const std::function<float(float)>&, Grid, Grid);
template Interpolated Interpolated::of(const std::function<double(double)>&, Grid, Grid);

Rounded curve(Function function, const Affine& from, const Bounded& to) {
  require(bit_width(from.dtype) == 8 || from.dtype == DType::i16, "it takes 8 or 16 bits, not {}",
          from.dtype);
  require(to.dtype == from.dtype, "it cannot take {} to {}", from.dtype, to.dtype);
  // A sample of a 16-bit table can move by a step with the last bit of the C library's function.
  double routine_error = from.dtype == DType::i16 ? 1 : 0;
  if (from.dtype == DType::i16 && function == Function::sigmoid) routine_error = kLogistic16Error;
  if (from.dtype == DType::i16 && function == Function::tanh) routine_error = kTanh16Error;
  // The errors of float32 functions are relative to the result, the operand or 1.
  const auto ideal = [=](double q, double) {
    const double x = q * from.scale;
    const double y = value_of(function, x);
    const double sizes =
        1 + std::abs(x) + std::abs(y) * (function == Function::exp ? 1 + std::abs(x) : 1);
    return Steps{y / to.scale, routine_error + kScaleError * sizes / to.scale};
  };
  const auto exact = [=](Rounding rounding) { return exact_curve(function, from, to, rounding); };
  return elementwise({"curve", exact, ideal}, {from}, to);
}

}  // namespace assay::fixed
