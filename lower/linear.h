// The products that formats share.
#pragma once

#include "lower/expr.h"

namespace assay {

/// NumPy's matmul: a vector is a row on the left and a column on the right. `bias` may be empty.
Expr matmul(Expr a, Expr b, Expr bias = {});

/// x times the transpose of `weights`, which are [..., outputs, inputs], plus `bias` if given.
Expr dense(Expr x, Expr weights, Expr bias = {});

}  // namespace assay
