// Operators that find elements, so that the sizes of their results depend on the values.
#pragma once

#include "ir/op.h"

namespace assay {

/// The coordinates of the elements that are not zero or empty, in row-major order, as
/// i64[rank, count].
struct NonZero {
  static constexpr std::string_view kName = "non_zero";

  static Traits traits() { return {.step = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// Finds the distinct slices along the first axis. Gives three i64 vectors: where each first
/// occurs, which of them each slice is, and how often each occurs. All NaNs count as one value,
/// the largest.
struct Unique {
  static constexpr std::string_view kName = "unique";
  bool sorted = true;  // in lexicographic order, and not in that of their first occurrences

  std::string attributes() const { return sorted ? "sorted" : ""; }
  static Traits traits() { return {.step = true}; }
  static Types infer(Operands in);
  Tensors eval(const Call& call) const;
};

}  // namespace assay
