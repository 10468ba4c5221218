// Operators that copy elements to other places, by rules that do not depend on their values.
#pragma once

#include "ir/op.h"

namespace assay {

/// Axis i of the result is axis order[i] of the operand.
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  Dims order;

  std::string attributes() const { return list_text(order); }
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: x, sizes. Each broadcasts against the other.
struct Broadcast {
  static constexpr std::string_view kName = "broadcast";

  static Traits traits() { return {.moved_operands = 1}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// Operands: x, starts, ends, steps, with one element for each of `axes`. As in Python, bounds
/// count from the end if negative and are clamped.
struct Slice {
  static constexpr std::string_view kName = "slice";
  Dims axes;

  std::string attributes() const { return "axes=" + list_text(axes); }
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

struct Concat {
  static constexpr std::string_view kName = "concat";
  int64_t axis = 0;

  std::string attributes() const { return fmt::format("axis={}", axis); }
  static Traits traits() { return {.moved_operands = Traits::kAll}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: a, b, and a bool condition that picks a. All three broadcast.
struct Select {
  static constexpr std::string_view kName = "select";

  static Traits traits() { return {.elementwise = true, .moved_operands = 2}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

}  // namespace assay
