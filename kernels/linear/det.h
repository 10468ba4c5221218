#pragma once

#include "ir/op.h"

namespace assay {

/// The determinant of each square matrix in the last two axes, by elimination with row pivoting.
struct Det {
  static constexpr std::string_view kName = "det";

  static Traits traits() { return {.arithmetic = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
  static Tensor noise(const Call& call, const Tensor& y, const Noise& target);
};

}  // namespace assay
