// Functions of two or three broadcast operands, which are all floats or all of one integer type.
// Integers wrap to the width of their type.
#pragma once

#include "ir/op.h"

namespace assay {

// clang-format off
enum class Operation : uint8_t {
  add, subtract, multiply,
  divide,           // integers truncate
  floor_divide,
  remainder,        // with the sign of the dividend
  floor_remainder,  // with the sign of the divisor
  pow, atan2, max, min,
  prelu,            // a·b where a is negative, else a
  bit_and, bit_or, bit_xor, shift_left, shift_right,
};
// clang-format on

struct Binary {
  static constexpr std::string_view kName = "binary";
  Operation operation = Operation::add;

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

/// a·b + c on floats: the gain and bias of a normalization in one pass over memory. With a fourth
/// operand m it is (a - m)·b + c, which runtimes compute as a·b + (c - m·b).
struct MultiplyAdd {
  static constexpr std::string_view kName = "multiply_add";

  static Traits traits() { return {.arithmetic = true, .elementwise = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
  static Tensor noise(const Call& call, const Tensor& y, const Noise& target);
};

enum class Relation : uint8_t { equal, not_equal, less, less_equal };

/// Gives bool. Only `not_equal` holds of a NaN. Strings can be tested for equality.
struct Compare {
  static constexpr std::string_view kName = "compare";
  Relation relation = Relation::equal;

  std::string attributes() const;
  static Traits traits() { return {.elementwise = true, .step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
