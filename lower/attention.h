// Scaled dot-product attention, as every format means it.
//
// Tensors are [batch, heads, tokens, features]. Query heads share key heads in contiguous groups,
// and keys are never copied for that. These formulas wait until they know every size.
#pragma once

#include <optional>

#include "lower/expr.h"

namespace assay {

/// [batch, tokens, heads·features] to [batch, heads, tokens, features], and back.
Expr split_heads(Expr x, int64_t heads);
Expr merge_heads(Expr x);

/// query·keyᵀ·scale as [batch, query heads, queries, keys]. The default is 1/sqrt(features).
Expr attention_scores(Expr query, Expr key, std::optional<double> scale);
/// weights·value as [batch, query heads, queries, value features].
Expr weigh_values(Expr weights, Expr value);
/// Over the last axis. A query that sees no key gives zeros, which are left open.
Expr attention_softmax(Expr scores);

/// The positions first, first + 1, ... of `count` queries, as [count, 1].
Expr query_positions(Builder& builder, Dim first, Dim count);
/// `x`, of which formats leave open the elements where `marks` holds.
Expr left_open(Expr x, Expr marks);

/// The steps that the scores go through, in order.
enum class ScoreStage : uint8_t { scaled, capped, masked, normalized };

struct Attention {
  Expr query;
  Expr key;
  Expr value;
  std::optional<double> scale;
  double softcap = 0;  // if positive, scores become softcap·tanh(score / softcap)

  // All of these are optional, and broadcast to the scores.
  Exprs biases;
  Expr visible;    // bool
  Expr first_key;  // i64: each query sees the keys in [first_key, end_key)
  Expr end_key;
  Expr sink;  // the score of one more key, whose value is zero

  /// A promise that `end_key` of query i is at most i + reach, so that blocks can skip later keys.
  std::optional<Dim> reach;

  DType softmax_type = DType::unknown;  // scores and weights are rounded to it, if it is coarser
  std::optional<ScoreStage> keep;
};

struct Attended {
  Expr output;
  Expr scores;  // at the stage to keep
};

/// Lets query i see only the keys up to i + past.
void make_causal(Attention& attention, Dim past);

/// Long sequences go a block of queries at a time, so that memory is linear in their length.
Attended attend(const Attention& attention);

}  // namespace assay
