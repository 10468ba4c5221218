#include "lower/normalization.h"

#include "kernels/reduction/normalize.h"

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

Expr variance_about(Expr x, Expr mean, const Dims& axes) {
  const Expr distance = x - mean;
  return reduce(Reduction::mean, distance * distance, axes, true);
}

}  // namespace assay
