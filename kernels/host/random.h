// Results that the operands do not determine.
#pragma once

#include "ir/op.h"

namespace assay {

enum class Distribution : uint8_t {
  uniform,      // f64 in [0, 1): the numbers of NumPy's RandomState(seed)
  normal,       // f64, with mean 0 and variance 1
  categorical,  // i64 [rows, samples], by the weights in a second operand [rows, classes]
};

/// The operand is the sizes of the result. Every evaluation gives the same draws.
struct Random {
  static constexpr std::string_view kName = "random";
  Distribution distribution = Distribution::uniform;
  uint32_t seed = 0;

  std::string attributes() const;
  static Traits traits() { return {.random = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Gives its operand, in a place where the format allows any value.
struct Unspecified {
  static constexpr std::string_view kName = "unspecified";

  static Type infer(Operands in) { return in[0].without_value(); }
  static Tensor eval(const Call& call);
  static Tensor undefined(const Call& call, const Tensor& y);
};

}  // namespace assay
