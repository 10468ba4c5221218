// ONNX's own Attention and FlexAttention.
#include "loader/onnx/rules/attention.h"

#include <cmath>

namespace assay::onnx {
namespace {

std::optional<double> read_scale(OnnxNode& node) {
  return node.has("scale") ? std::optional(node.real("scale")) : std::nullopt;
}

/// The sizes of an operand as [batch, heads, tokens, features], as far as they are known.
Dims dims_by_head(Expr x, Dim heads) {
  if (x.rank() == 4) return x.shape().dims();
  require(x.rank() == 3, "{} has neither 3 nor 4 axes", x.type());
  require(heads > 0, "operands with 3 axes need q_num_heads and kv_num_heads");
  return {x.dim(0), heads, x.dim(1), x.dim(2) == kUnknown ? kUnknown : x.dim(2) / heads};
}

void promise_attention(OnnxNode& node, Dim query_heads, Dim key_heads) {
  const DType dtype = node.input(0).dtype();
  const DType value_dtype = node.input(2).dtype();
  node.promise(2, {value_dtype});
  const Dims query = dims_by_head(node.input(0), query_heads);
  Dims key = dims_by_head(node.input(1), key_heads);
  Dims value = dims_by_head(node.input(2), key_heads);
  if (node.has_input(4)) key[2] = add_dims(key[2], dim_if_known(node.input(4), 2));
  value[2] = key[2];
  node.promise(0, {dtype, node.input(0).rank() == 3
                              ? Shape{query[0], query[2], multiply_dims(query[1], value[3])}
                              : Shape{query[0], query[1], query[2], value[3]}});
  node.promise(1, {dtype, key});
  node.promise(2, {value_dtype, value});
  node.promise(3, {dtype, {query[0], query[1], query[2], key[2]}});
}

/// A mask that is shorter than the keys hides the rest of them.
void add_mask(OnnxNode& node, Attention& attention) {
  Expr mask = node.input(3);
  const bool is_bool = mask.dtype() == DType::boolean;
  if (!is_bool && !is_float(mask.dtype())) mask = convert(mask, attention.query.dtype());
  const Dim keys = attention.key.known_dim(2);
  const bool broadcasts = mask.rank() == 0 || (node.opset() < 24 && mask.known_dim(-1) == 1);
  if (!broadcasts && mask.known_dim(-1) < keys) {
    mask = pad(mask, -1, 0.0, static_cast<double>(keys - mask.dim(-1)), is_bool ? 0 : -HUGE_VAL);
  }
  if (is_bool) attention.visible = mask;
  if (!is_bool) attention.biases = {mask};
}

void hide_later_keys(OnnxNode& node, Attention& attention) {
  Builder& builder = node.builder();
  const Expr lengths = node.has_input(6) ? along_axis(node.input(6), 0, 4) : Expr();
  if (lengths) {
    attention.end_key = lengths;
    // The rest of a cache may hold anything, and even a weight of zero would let NaN through.
    const Expr position = query_positions(builder, 0, attention.key.known_dim(2));
    attention.value = select(position < lengths, attention.value, 0.0);
  }
  if (!node.flag("is_causal", false)) return;
  if (!lengths) return make_causal(attention, node.has_input(4) ? node.input(4).known_dim(2) : 0);
  // By an erratum to opset 24, the queries are the last tokens that a cache holds.
  const Dim queries = attention.query.known_dim(2);
  attention.end_key = query_positions(builder, 1 - queries, queries) + lengths;
}

Exprs attention_rule(OnnxNode& node) {
  Builder& builder = node.builder();
  const int64_t query_heads = node.integer("q_num_heads", 0);
  const int64_t key_heads = node.integer("kv_num_heads", 0);
  promise_attention(node, query_heads, key_heads);
  require(node.has_input(4) == node.has_input(5), "past_key and past_value must come together");
  const auto by_head = [&](int i, int64_t heads) {
    return node.input(i).rank() == 3 ? split_heads(node.input(i), heads) : node.input(i);
  };
  const auto with_past = [&](int i) {
    const Expr fresh = by_head(i, key_heads);
    return node.has_input(i + 3) ? concat({node.input(i + 3), fresh}, 2) : fresh;
  };
  const Expr key = with_past(1);
  const Expr value = with_past(2);
  Attention attention{.query = by_head(0, query_heads),
                      .key = key,
                      .value = value,
                      .scale = read_scale(node),
                      .softcap = node.real("softcap", 0),
                      .softmax_type = node.dtype("softmax_precision", DType::unknown)};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode is {}, not 0 to 3", stage);
  if (node.wants_output(3)) attention.keep = static_cast<ScoreStage>(stage);
  if (node.has_input(3)) add_mask(node, attention);

  hide_later_keys(node, attention);
  const auto [output, scores] = attend(attention);
  const DType dtype = attention.query.dtype();
  return {builder.declare(node.input(0).rank() == 3 ? merge_heads(output) : output, dtype),
          node.wants_output(1) ? key : Expr(), node.wants_output(2) ? value : Expr(),
          scores ? builder.declare(scores, dtype) : scores};
}

Expr modified(OnnxNode& node, std::string_view name, Expr x) {
  if (!node.has(name)) return x;
  const Exprs results = at_place(name, [&] {
    return node.lower_subgraph(*node.graph(name), node.builder(), {x}, node.captured());
  });
  require(results.size() == 1 && may_equal(results[0].type(), x.type()), "{} must give one {}",
          name, x.type());
  return results[0];
}

/// The subgraphs see all the scores at once, so there are no blocks of queries.
Expr flex_attention(OnnxNode& node) {
  const Expr query = node.input(0);
  const DType dtype = query.dtype();
  node.promise(0, {dtype,
                   {dim_if_known(query, 0), dim_if_known(query, 1), dim_if_known(query, 2),
                    dim_if_known(node.input(2), 3)}});
  const DType inner = node.dtype("softmax_precision", dtype == DType::f64 ? dtype : DType::f32);
  const Expr scores = convert(attention_scores(query, node.input(1), read_scale(node)), inner);
  const Expr weights = convert(attention_softmax(modified(node, "score_mod", scores)), inner);
  return node.builder().declare(weigh_values(modified(node, "prob_mod", weights), node.input(2)),
                                dtype);
}

}  // namespace

Dim dim_if_known(Expr x, int64_t axis) { return x.shape().has_rank() ? x.dim(axis) : kUnknown; }

int64_t read_heads(OnnxNode& node, std::string_view name) {
  constexpr int64_t kMostHeads = 1 << 20;
  const int64_t heads = node.integer(name);
  require(heads > 0 && heads <= kMostHeads, "{} is {}, not 1 to {}", name, heads, kMostHeads);
  return heads;
}

std::optional<double> read_nonzero_scale(OnnxNode& node) {
  return node.real("scale", 0) == 0 ? std::nullopt : read_scale(node);
}

Expr features_of(Expr x, Dim first, Dim count) {
  return slice(x, -1, static_cast<double>(first), static_cast<double>(add_dims(first, count)));
}

void add_attention_rules(Rules& rules) {
  rules.add("Attention", attention_rule);
  rules.add("ai.onnx.preview.FlexAttention", flex_attention);
}

}  // namespace assay::onnx
