// The normalizations that formats share.
#pragma once

#include "lower/expr.h"

namespace assay {

/// x·gain + bias. Either may be empty.
Expr affine(Expr x, Expr gain, Expr bias);

/// Zero mean and unit variance along `axes`; without `centre`, only a unit root mean square.
Expr normalize(Expr x, const Dims& axes, double epsilon, bool centre = true);

/// With given statistics. All operands broadcast against `x`.
Expr batch_normalize(Expr x, Expr gain, Expr bias, Expr mean, Expr variance, double epsilon);

/// (x - mean) / (standard deviation + epsilon) along `axes`.
Expr standardize(Expr x, const Dims& axes, double epsilon);

/// bias + alpha·s, where s sums the squares of the `size` nearest cells along each of `axes`.
Expr local_energy(Expr x, const Dims& axes, Dim size, double alpha, double bias);
/// x / local_energy^beta.
Expr normalize_locally(Expr x, const Dims& axes, Dim size, double alpha, double bias, double beta);
Expr normalize_locally(Expr x, int64_t axis, Dim size, double alpha, double bias, double beta);

/// The mean of the squared distances from `mean`, with `axes` kept.
Expr variance_about(Expr x, Expr mean, const Dims& axes);

}  // namespace assay
