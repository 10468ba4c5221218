// Operators that read or change sizes, and move no element.
#pragma once

#include "ir/op.h"

namespace assay {

/// The sizes of the operand, as an i64 vector.
struct ShapeOf {
  static constexpr std::string_view kName = "shape_of";

  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// 0, 1, ..., n - 1 as i64. The operand is n; a negative one counts as 0.
struct Iota {
  static constexpr std::string_view kName = "iota";

  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// Operands: x, sizes. One size may be -1, for whatever is left.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  bool zero_copies = false;  // a size of 0 means that of the same axis of x

  std::string attributes() const { return zero_copies ? "zero_copies" : ""; }
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  static Tensor eval(const Call& call);
};

/// Squeezes, unsqueezes and flattens, with no need to know the sizes. Each axis of the result
/// merges the listed axes of the operand, in order; axes that are not listed must have size 1.
struct Regroup {
  static constexpr std::string_view kName = "regroup";
  std::vector<Dims> groups;

  std::string attributes() const;
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  static Tensor eval(const Call& call);
};

/// The shape that a vector of sizes stands for, as far as it is known. None may be negative.
Shape shape_from(const Type& sizes);

}  // namespace assay
