#include "lower/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/movement/left_open.h"
#include "kernels/reduction/normalize.h"
#include "lower/linear.h"

namespace assay {
namespace {

constexpr Dim kScoresInBlock = Dim{1} << 20;  // 8 MiB for each temporary
constexpr Dim kFewestQueries = 64;  // repays packing the keys, and needs about as much memory
constexpr Dim kMostBlocks = 4096;   // bounds the graph, whatever sizes a model declares

Dims head_dims(Expr x) {
  require(x.rank() == 4, "{} is not [batch, heads, tokens, features]", x.type());
  return {x.known_dim(0), x.known_dim(1), x.known_dim(2), x.known_dim(3)};
}

Expr reshaped(Expr x, const Dims& dims) {
  return x.shape() == Shape(dims) ? x : reshape(x, {integers(x.builder(), dims)});
}

/// The query heads that share a head of `shared` become the rows of one product.
Expr grouped_product(Expr x, Expr shared, Expr (*product)(Expr, Expr, Expr)) {
  const Dims dims = head_dims(x);
  const Dim heads = head_dims(shared)[1];
  require(shared.dim(0) == dims[0], "{} and {} differ in batch size", x.type(), shared.type());
  require(heads > 0 && dims[1] % heads == 0, "{} query heads cannot share {} key and value heads",
          dims[1], heads);
  const Dim rows = multiply_dims(dims[1] / heads, dims[2]);
  const Expr y = product(reshaped(x, {dims[0], heads, rows, dims[3]}), shared, {});
  return reshaped(y, {dims[0], dims[1], dims[2], y.dim(3)});
}

void require_fit(Expr x, const Dims& scores) {
  if (!x) return;
  bool fits = x.rank() <= 4;
  for (int i = 1; fits && i <= x.rank(); ++i) {
    fits = x.known_dim(-i) == 1 || x.dim(-i) == scores.end()[-i];
  }
  require(fits, "the mask or bias {} does not broadcast to the scores {}", x.type(),
          dims_text(scores));
}

/// The same attention for the queries in [first, last).
Attention query_block(Attention block, Dim first, Dim last) {
  const auto cut = [&](Expr& x) {
    if (!x || x.rank() < 2 || x.dim(-2) == 1) return;
    x = slice(x, -2, static_cast<double>(first), static_cast<double>(last));
  };
  for (Expr* x : {&block.query, &block.visible, &block.first_key, &block.end_key, &block.sink}) {
    cut(*x);
  }
  for (Expr& bias : block.biases) cut(bias);
  if (!block.reach) return block;
  const auto keys = static_cast<double>(add_dims(last - 1, *block.reach));
  const auto shorten = [&](Expr& x, int axis) {
    if (x && x.rank() > 0) x = slice(x, axis, 0.0, keys);
  };
  shorten(block.key, 2);
  shorten(block.value, 2);
  shorten(block.visible, -1);
  for (Expr& bias : block.biases) shorten(bias, -1);
  return block;
}

/// Hidden scores are replaced, not added to, since a hidden key may hold anything.
Expr masked(const Attention& attention, Expr scores) {
  for (const Expr& bias : attention.biases) scores = scores + bias;
  Expr visible = attention.visible;
  const auto narrow = [&](Expr condition) { visible = visible ? visible & condition : condition; };
  if (attention.first_key) narrow(iota(size_of(scores, 3)) >= attention.first_key);
  if (attention.end_key) narrow(iota(size_of(scores, 3)) < attention.end_key);
  return visible ? select(visible, scores, -HUGE_VAL) : scores;
}

Expr normalized(const Attention& attention, Expr scores) {
  const DType dtype = scores.dtype();
  const Dims dims = head_dims(scores);
  if (attention.sink) {
    const Expr column = integers(scores.builder(), {dims[0], dims[1], dims[2], 1});
    scores = concat({scores, broadcast(attention.sink, column)}, 3);
  }
  const auto rounded = [&](Expr x) {
    const bool is_coarser = unit_roundoff(attention.softmax_type) > unit_roundoff(dtype);
    return is_coarser ? convert(x, attention.softmax_type) : x;
  };
  const Expr weights = scores.builder().declare(rounded(attention_softmax(rounded(scores))), dtype);
  return attention.sink ? slice(weights, 3, 0.0, static_cast<double>(dims[3])) : weights;
}

Attended attend_at_once(const Attention& attention) {
  Exprs stages{attention_scores(attention.query, attention.key, attention.scale)};
  const double cap = attention.softcap;
  stages.push_back(cap > 0 ? unary(Function::tanh, stages.back() / cap) * cap : stages.back());
  stages.push_back(masked(attention, stages.back()));
  stages.push_back(normalized(attention, stages.back()));
  return {weigh_values(stages.back(), attention.value),
          attention.keep ? stages[static_cast<size_t>(*attention.keep)] : Expr()};
}

}  // namespace

Expr split_heads(Expr x, int64_t heads) {
  require(x.rank() == 3, "{} is not [batch, tokens, features]", x.type());
  const Dim width = x.known_dim(2);
  require(heads > 0 && width % heads == 0, "{} cannot be split into {} heads", x.type(), heads);
  return transpose(split_axis(x, 2, {integers(x.builder(), {heads, width / heads})}), {0, 2, 1, 3});
}

Expr merge_heads(Expr x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 4); }

Expr attention_scores(Expr query, Expr key, std::optional<double> scale) {
  require(is_float(query.dtype()), "the query {} is not a float", query.type());
  const auto features = static_cast<double>(head_dims(query)[3]);
  return scaled(grouped_product(query, key, dense), scale.value_or(1 / std::sqrt(features)));
}

Expr weigh_values(Expr weights, Expr value) { return grouped_product(weights, value, matmul); }

Expr attention_softmax(Expr scores) {
  return scores.builder().emit(Softmax{.axes = {-1}, .zero_if_masked = true}, {scores});
}

Expr query_positions(Builder& builder, Dim first, Dim count) {
  return unsqueeze(iota(integers(builder, {count})) + integers(builder, {first}), {1});
}

Expr left_open(Expr x, Expr marks) { return x.builder().emit(LeftOpen{}, {x, marks}); }

void make_causal(Attention& attention, Dim past) {
  attention.reach = add_dims(past, 1);
  attention.end_key =
      query_positions(attention.query.builder(), *attention.reach, attention.query.known_dim(2));
}

Attended attend(const Attention& attention) {
  Dims scores = head_dims(attention.query);
  scores[3] = head_dims(attention.key)[2];
  require(head_dims(attention.value)[2] == scores[3],
          "the keys {} and the values {} differ in length", attention.key.type(),
          attention.value.type());
  for (const Expr& bias : attention.biases) require_fit(bias, scores);
  for (const Expr& x :
       {attention.visible, attention.first_key, attention.end_key, attention.sink}) {
    require_fit(x, scores);
  }
  const Dim queries = scores[2];
  const Dim for_each_query = std::max<Dim>(product({scores[0], scores[1], scores[3]}), 1);
  const Dim step =
      std::max({kScoresInBlock / for_each_query, kFewestQueries, queries / kMostBlocks});
  if (step >= queries || attention.keep) return attend_at_once(attention);
  Exprs blocks;
  for (Dim first = 0; first < queries; first = add_dims(first, step)) {
    blocks.push_back(attend_at_once(query_block(attention, first, add_dims(first, step))).output);
  }
  return {concat(blocks, 2)};
}

}  // namespace assay
