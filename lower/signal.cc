#include "lower/signal.h"

#include <numbers>

namespace assay {

Expr cut_frames(Expr x, int64_t axis, Expr length, Expr step, Dim dilation) {
  const auto gap = static_cast<double>(dilation);
  const Expr span = (length - 1.0) * gap + 1.0;
  const Expr starts = iota((size_of(x, axis) - span + step) / step) * step;
  return gather(x, unsqueeze(starts, {1}) + iota(length) * gap, axis);
}

Expr cosine_window(Expr positions, Expr period, double a0, double a1, double a2) {
  const Expr angle = positions * (2 * std::numbers::pi / period);
  const Expr first = a0 - a1 * unary(Function::cos, angle);
  return a2 == 0 ? first : first + a2 * unary(Function::cos, angle * 2.0);
}

Expr squared_magnitude(Expr real, Expr imaginary) {
  return multiply_add(real, real, imaginary * imaginary);
}

}  // namespace assay
