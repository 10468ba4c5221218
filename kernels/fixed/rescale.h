// From integer sums to quantized results in one pass: a multiplier, a zero point and a clamp.
#pragma once

#include "kernels/fixed/rounded.h"

namespace assay {

/// The kernel that is imitated, where the roundings treat them differently.
enum class Accumulator : uint8_t {
  int32,
  int64,  // keeps 16 bits of the multiplier
};

struct Rescale {
  /// The step of the sums is `from` times one of `channels`: one for all, or one for each position
  /// along the last axis.
  float from = 1;
  std::vector<float> channels = {1};
  Bounded to;
  Accumulator accumulator = Accumulator::int32;
  bool is_dense = false;           // the reference kernels multiply by a double
  bool has_float_product = false;  // see `has_float_multipliers`
};

/// One operand: the sums.
Rounded rescale(const Rescale& how, Rounding rounding = Rounding::reference);

/// How much further than half a step x·`multiplier` may land from its value of `real` steps.
/// Rounding twice adds at most half of 2^shift, which is below the multiplier, and at most 1/4.
double rescale_slack(double multiplier, double real);

/// x - zero point, in i16 if x has 8 bits or fewer, and otherwise in i32.
struct Centre {
  static constexpr std::string_view kName = "centre";
  int64_t zero_point = 0;

  std::string attributes() const { return std::to_string(zero_point); }
  static Traits traits() { return {.elementwise = true}; }
  static Type infer(Operands in);
  Tensor eval(const Call& call) const;
};

}  // namespace assay
