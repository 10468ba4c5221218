// Says which elements of a result its format does not define.
#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: x, and bool marks that broadcast to it. Gives x; a backend may put anything at all
/// where it is marked, as in the unused rows of a cache.
struct LeftOpen {
  static constexpr std::string_view kName = "left_open";

  static Traits traits() { return {.moved_operands = 1}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
  static Tensor undefined(const Call& call, const Tensor& y);
};

}  // namespace assay
