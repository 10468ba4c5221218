// Reverse-mode differentiation of canonical nodes: elementwise arithmetic, matrix products, sums
// and changes of shape. Any other operator on the way from a variable to the result is unsupported.
#pragma once

#include "lower/expr.h"

namespace assay {

/// The derivatives of the sum of `y` by each of `variables`, through the nodes added since `start`.
Exprs gradients(Expr y, const Exprs& variables, const Builder::Mark& start);

}  // namespace assay
