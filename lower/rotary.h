// Rotary position embeddings.
#pragma once

#include "lower/expr.h"

namespace assay {

/// Which two features turn together.
enum class Pairing : uint8_t {
  halves,      // i and i + n, of n pairs
  neighbours,  // 2i and 2i + 1
};

/// Turns the first n pairs of features on the last axis of `x`, and keeps the other features.
/// `cos` and `sin` have n on their last axis, and their other axes broadcast to those of `x`.
Expr rotate_pairs(Expr x, Expr cos, Expr sin, Pairing pairing);

/// The same for `x` [batch, heads, tokens, features], by the rows of the tables at `positions`,
/// which are [batch or 1, tokens].
Expr rotate_by_position(Expr x, Expr cos_table, Expr sin_table, Expr positions, Pairing pairing);

}  // namespace assay
