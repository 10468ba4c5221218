// Arithmetic on runs of doubles, with the best vector instructions that the processor has.
//
// Every function gives the same bits on every instruction set, which libm does not: the
// transcendental ones are SLEEF's deterministic versions. A result may overwrite an operand.
#pragma once

#include <cstdint>
#include <span>

#include "ir/tensor.h"

namespace assay::vm {

using In = std::span<const double>;
using Out = std::span<double>;

/// `Tensor::read` and `Tensor::write`, faster for float32. `store` writes every NaN alike, since
/// which operand's NaN survives differs between instruction sets.
void load(const Tensor& from, int64_t first, Out to);
void store(In from, Tensor& to, int64_t first);
void fill(double value, Out to);

// clang-format off
enum class Function : uint8_t {
  sqrt, floor, ceil, trunc, round_even, relu,
  exp, expm1, log, log1p, erf, erfc,
  sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh,
};
/// `max` and `min` give NaN if either operand is NaN.
enum class Operation : uint8_t { add, subtract, multiply, divide, max, min, pow, atan2 };
// clang-format on

void apply(Function function, In x, Out y);
void apply(Operation operation, In a, In b, Out y);
/// a·b + c, rounded twice.
void multiply_add(In a, In b, In c, Out y);

inline double apply(Function function, double x) {
  apply(function, In(&x, 1), Out(&x, 1));
  return x;
}

inline double apply(Operation operation, double a, double b) {
  apply(operation, In(&a, 1), In(&b, 1), Out(&a, 1));
  return a;
}

}  // namespace assay::vm
