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

Expr standardize(Expr x, const Dims& axes, double epsilon) {
  const Expr mean = reduce(Reduction::mean, x, axes, true);
  return (x - mean) / (sqrt(variance_about(x, mean, axes)) + epsilon);
}

Expr local_energy(Expr x, const Dims& axes, Dim size, double alpha, double bias) {
  Windows windows(x.rank());
  for (const int64_t axis : normalize_axes(axes, x.rank())) {
    windows[axis] = {.size = size, .before = (size - 1) / 2, .after = size / 2};
  }
  return multiply_add(x.builder().emit(Pool{Pooling::sum, windows}, {x * x}), alpha, bias);
}

Expr normalize_locally(Expr x, const Dims& axes, Dim size, double alpha, double bias, double beta) {
  return x / binary(Operation::pow, local_energy(x, axes, size, alpha, bias), beta);
}

Expr normalize_locally(Expr x, int64_t axis, Dim size, double alpha, double bias, double beta) {
  return normalize_locally(x, Dims{axis}, size, alpha, bias, beta);
}

Expr variance_about(Expr x, Expr mean, const Dims& axes) {
  const Expr distance = x - mean;
  return reduce(Reduction::mean, distance * distance, axes, true);
}

}  // namespace assay
