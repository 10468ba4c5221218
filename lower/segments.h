// Reductions over axes, or groups of rows, that a tensor of numbers names.
#pragma once

#include "lower/expr.h"

namespace assay {

/// Row s of the `count` rows of the result combines the slices of `x` whose segment is s. The shape
/// of `segments` begins that of `x`, and a negative segment drops its slice. A row that gets none
/// holds 0 (sum), 1 (product) or the finite number furthest from the extreme sought.
Expr reduce_segments(Reduction reduction, Expr x, Expr segments, Expr count);

/// The rows that it takes to hold a vector of `segments`.
Expr segment_count(Expr segments);

/// An axis may be listed twice, and no axes mean no reduction.
Expr reduce_listed(Reduction reduction, Expr x, Dims axes, bool keep_axes);

}  // namespace assay
