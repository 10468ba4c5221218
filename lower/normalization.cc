#include "lower/normalization.h"

#include "kernels/reduction/normalize.h"
#include "kernels/reduction/pool.h"

namespace assay {

Expr affine(Expr x, Expr gain, Expr bias) {
  if (gain && bias) return multiply_add(x, gain, bias);
  if (gain) return x * gain;
  return bias ? x + bias : x;
}

Expr normalize(Expr x, const Dims& axes, double epsilon, bool centre) {
  return x.builder().emit(Normalize{axes, epsilon, centre}, {x});
}

Expr batch_normalize(Expr x, Expr gain, Expr bias, Expr mean, Expr variance, double epsilon) {
  const Expr scale = gain / sqrt(variance + epsilon);
  return x.builder().declare(x.builder().emit(MultiplyAdd{}, {x, scale, bias, mean}), x.dtype());
}

Expr normalize_locally(Expr x, int64_t axis, Dim size, double alpha, double bias, double beta) {
  Windows windows(x.rank());
  windows[normalize_axis(axis, x.rank())] = {
      .size = size, .before = (size - 1) / 2, .after = size / 2};
  const Expr squares = x.builder().emit(Pool{Pooling::sum, windows}, {x * x});
  return x / binary(Operation::pow, multiply_add(squares, alpha, bias), beta);
}

Expr variance_about(Expr x, Expr mean, const Dims& axes) {
  const Expr distance = x - mean;
  return reduce(Reduction::mean, distance * distance, axes, true);
}

}  // namespace assay
