// The operator behind all quantized arithmetic. Honest kernels round it in different ways, so it
// has two definitions: the bits that each named rounding gives, and the real value that they round.
#pragma once

#include <functional>

#include "ir/op.h"
#include "kernels/fixed/arithmetic.h"

namespace assay {

/// How a tensor holds real numbers: real = (quantized - zero point)·scale.
struct Affine {
  DType dtype = DType::i8;
  float scale = 1;
  int64_t zero_point = 0;
};

/// Where results go: an integer type, and the range that an activation leaves of it.
struct Bounded : Affine {
  int64_t low = 0;
  int64_t high = 0;

  /// Between two real numbers, which may be infinite.
  static Bounded between(const Affine& affine, float low, float high);
  static Bounded whole(const Affine& affine);

  /// From a number of steps above the zero point.
  int64_t place(int64_t steps) const { return std::clamp(steps + zero_point, low, high); }
  double place(double steps) const {
    return std::clamp(steps + static_cast<double>(zero_point), static_cast<double>(low),
                      static_cast<double>(high));
  }
};

/// Both are f64, in the units of the result.
struct Ideal {
  Tensor real;  // clamped like the result. NaN leaves an element open
  /// How far from `real` an honest kernel may be, before it rounds an integer result to the
  /// nearest.
  Tensor slack;
};

/// The slack of a float result. A sum of uniform errors passes it in under one element of 10^8.
constexpr double kSigmasInSlack = 6;

struct Rounded {
  static constexpr std::string_view kName = "rounded";
  std::string_view routine;  // "rescale", "softmax"
  std::function<Type(Operands)> type;
  std::function<Tensor(const Call&, Rounding)> exact;
  std::function<Ideal(const Call&)> ideal;
  Rounding rounding = Rounding::reference;

  std::string attributes() const { return fmt::format("{}, {}", routine, rounding_name(rounding)); }
  static Traits traits() { return {.step = true}; }
  Type infer(Operands in) const { return type(in); }
  Tensor eval(const Call& call) const { return exact(call, rounding); }
};

/// Before LiteRT 2.4, some kernels combined their scales in float32.
constexpr bool has_float_multipliers(Rounding rounding) {
  return rounding == Rounding::twice || rounding == Rounding::once;
}

/// A few roundings of float32 scales, relative to the value that they scale.
constexpr double kScaleError = 0x1p-22;

/// One element of an `Ideal`, in steps above the zero point.
struct Steps {
  double real = 0;
  double slack = 0;
};

/// From one or two broadcast operands; `b` is 0 if there is one. `at` is the result's position.
Ideal ideal_of_elements(const Call& call, const Bounded& to,
                        const std::function<Steps(double a, double b, int64_t at)>& element);

/// The nearest integer, with ties away from zero. It saturates to 32 bits, and NaN gives 0.
int64_t nearest_away(double x);
/// The same with ties to even.
int64_t nearest_even(double x);

}  // namespace assay
