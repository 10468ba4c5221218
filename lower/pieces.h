// Joining tensors, cutting them into pieces and repeating them: the formulas that formats share.
#pragma once

#include "lower/expr.h"

namespace assay {

/// Along a new axis.
Expr stack(Exprs parts, int64_t axis);
Exprs unstack(Expr x, int64_t axis, int count);

Exprs split_evenly(Expr x, int64_t axis, int count);
/// One length may be -1, for whatever is left.
Exprs split_by_lengths(Expr x, int64_t axis, const Dims& lengths);
/// `begins` and `lengths` have an element for each axis. A length of -1 goes to the end.
Expr slice_by_lengths(Expr x, Expr begins, Expr lengths);

/// Drops the `listed` axes, which may repeat, or if there are none, every axis of size 1. Both
/// concern the first `rank` axes.
Expr squeeze_listed(Expr x, const Dims& listed, int rank);

Expr tile(Expr x, Expr repeats);
Expr reverse(Expr x, const Dims& axes);
/// Unlike `broadcast`, only `x` may grow.
Expr broadcast_exactly(Expr x, Expr shape);
/// The shape to which two shapes broadcast.
Expr broadcast_shapes(Expr a, Expr b);

/// As in TensorFlow, the length is found in the elements' own type, and each adds to the one
/// before.
Expr accumulated_range(Expr start, Expr limit, Expr delta);

}  // namespace assay
