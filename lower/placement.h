// TensorFlow's ways to place and choose elements, which TFLite shares.
#pragma once

#include "lower/expr.h"

namespace assay {

/// Zeros of `shape`, plus each update at its coordinates.
Expr scatter_sums(Expr indices, Expr updates, Expr shape);
/// `indices` are coordinates, or positions in a vector. `values` may be one for all.
Expr sparse_to_dense(Expr indices, Expr shape, Expr values, Expr background);
/// `select`, but a vector of conditions picks whole rows.
Expr select_rows(Expr condition, Expr if_true, Expr if_false);

/// Square matrices, with the last axis of `diagonal` on theirs.
Expr diagonal_matrices(Expr diagonal);
Expr with_diagonal(Expr matrices, Expr diagonal);

/// How many float32 boundaries are not above each element, as i32.
Expr bucketize(Expr x, const std::vector<double>& boundaries);

}  // namespace assay
