// Non-linear functions of one quantized number, as TFLite tabulates or approximates them.
#pragma once

#include "kernels/elementwise/unary.h"
#include "kernels/fixed/rounded.h"

namespace assay::fixed {

/// One of sigmoid, tanh, elu, gelu, gelu_tanh, hard_swish, exp, log, sqrt and rsqrt, on 8 or 16
/// bits. Results for operands outside the function's domain are left open.
Rounded curve(Function function, const Affine& from, const Bounded& to);

/// 513 samples of a function over the range of int16, between which the rest is interpolated.
class Interpolated {
 public:
  struct Grid {
    double scale;
    int64_t zero_point;
  };

  /// `Real` is the precision in which TFLite fills the table.
  template <class Real>
  static Interpolated of(const std::function<Real(Real)>& function, Grid from, Grid to);

  int64_t operator()(int64_t x) const {
    const int64_t index = 256 + (x >> 7);
    const auto slope = static_cast<int16_t>(samples_[index + 1] - samples_[index]);
    return static_cast<int16_t>(samples_[index] + shift_half_up(slope * (x & 127), 7));
  }

 private:
  std::array<int16_t, 513> samples_{};
};

}  // namespace assay::fixed
