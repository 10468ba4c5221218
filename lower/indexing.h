// Choosing, placing and ranking elements: the formulas that formats share. Positions are i64.
#pragma once

#include "kernels/indexing/scatter.h"
#include "kernels/indexing/top_k.h"
#include "kernels/reduction/arg_reduce.h"
#include "kernels/reduction/cumulative.h"
#include "lower/expr.h"

namespace assay {

// kernels/indexing/places.h says where these indices point.
Expr gather_along(Expr x, Expr indices, int64_t axis);
Expr gather_nd(Expr x, Expr indices, int batch_axes = 0);
Expr scatter_along(Expr x, Expr indices, Expr updates, int64_t axis, Combine combine = {});
Expr scatter_nd(Expr x, Expr indices, Expr updates, Combine combine = {}, int batch_axes = 0);

/// The elements, then their positions.
Exprs top_k(Expr x, Expr k, TopK options = {});
Expr arg_reduce(Expr x, const ArgReduce& options, bool keep_axis = false);
Expr cumulative(Expr x, const Cumulative& options);

/// i64[rank, count].
Expr non_zero(Expr x);
/// The slices along `axis` at which the vector `condition`, which may be shorter, is true.
Expr compress(Expr x, Expr condition, int64_t axis);
/// The distinct slices along `axis`, then the three results of `Unique`.
Exprs unique(Expr x, int64_t axis, bool sorted);

/// 0, 1, ... along one axis of `x`, shaped to broadcast against it.
Expr positions_along(Expr x, int64_t axis);
/// A bool tensor with a new `axis` of size `depth`, true where the position on it is the index. An
/// index outside [0, depth) marks nothing.
Expr one_hot(Expr indices, Expr depth, int64_t axis);
/// The matrices of `x`, with zeros below (if `upper`) or above the given diagonal. That is 0 for
/// the main one, and positive above it.
Expr triangle(Expr x, const Operand& diagonal, bool upper);
/// Reverses the first lengths[i] steps of each sequence i, and leaves the rest.
Expr reverse_sequences(Expr x, Expr lengths, int64_t batch_axis, int64_t time_axis);

/// Zeros, or empty strings, of the type of `x`.
Expr zeros_like(Expr x, Expr shape);

}  // namespace assay
