// Reductions over groups of rows that a tensor of numbers names.
#pragma once

#include "lower/expr.h"

namespace assay {

/// Row s of the `count` rows of the result combines the slices of `x` whose segment is s. The shape
/// of `segments` begins that of `x`, and a negative segment drops its slice. A row that gets none
/// holds 0 (sum), 1 (product) or the finite number furthest from the extreme sought.
Expr reduce_segments(Reduction reduction, Expr x, Expr segments, Expr count);

}  // namespace assay
