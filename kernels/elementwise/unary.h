// Functions of one element. Each is a row of the table in unary.cc, with its error allowance.
#pragma once

#include "ir/op.h"

namespace assay {

// clang-format off
enum class Function : uint8_t {
  negate, abs, sign, bit_not, floor, ceil, trunc, round_even, round_away,
  reciprocal, sqrt, rsqrt, exp, expm1, log, log1p, erf,
  sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh,
  relu, elu, celu, sigmoid, hard_sigmoid, hard_swish, swish, softplus, softsign, mish,
  gelu, gelu_tanh,
};
// clang-format on

struct Unary {
  static constexpr std::string_view kName = "unary";
  Function function = Function::negate;
  double alpha = 1;  // of elu, celu, hard_sigmoid and swish
  double beta = 0;   // of hard_sigmoid

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
