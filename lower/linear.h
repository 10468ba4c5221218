// The products that formats share.
#pragma once

#include "kernels/linear/conv_transpose.h"
#include "lower/expr.h"

namespace assay {

/// NumPy's matmul: a vector is a row on the left and a column on the right. `bias` may be empty.
Expr matmul(Expr a, Expr b, Expr bias = {});

/// x times the transpose of `weights`, which are [..., outputs, inputs], plus `bias` if given.
Expr dense(Expr x, Expr weights, Expr bias = {});

/// The transposed convolution of `x` by an hwio `filter` whose result has the spatial sizes
/// `space`. `windows` are those of the convolution which would take that result back to `x`.
ConvTranspose transposed_to(const Dims& space, Windows windows, Expr x, Expr filter,
                            bool channels_last);

}  // namespace assay
