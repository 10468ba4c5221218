// onnxruntime's Attention, QAttention and MultiHeadAttention.
#include "loader/onnx/rules/attention.h"
#include "lower/linear.h"
#include "lower/quantization.h"

namespace assay::onnx {
namespace {

/// Which keys are no padding, from any of onnxruntime's forms of mask.
Expr unpadded_keys(Expr mask, Dim batch, Dim queries, Dim keys) {
  if (mask.rank() == 2) return unsqueeze(mask > 0.0, {1, 2});
  if (mask.rank() == 3) return unsqueeze(mask > 0.0, {1});
  if (mask.rank() == 4) {  // made for the longest sequence
    const auto end = static_cast<double>(keys);
    return slice(slice(mask, 2, end - static_cast<double>(queries), end), 3, 0.0, end) > 0.0;
  }
  // Ends; or ends, then starts; or ends, then offsets that only a packed kernel needs.
  const Dim count = mask.rank() == 1 ? mask.known_dim(0) : kUnknown;
  require(count == batch || count == multiply_dims(batch, 2) ||
              count == add_dims(multiply_dims(batch, 3), 2),
          "the mask {} does not fit a batch of {}", mask.type(), batch);
  const auto bound = [&](Dim first) {
    return along_axis(convert(features_of(mask, first, batch), DType::i64), 0, 4);
  };
  const Expr position = iota(integers(mask.builder(), {keys}));
  const Expr before_end = position < bound(0);
  return count == 2 * batch ? before_end & (position >= bound(batch)) : before_end;
}

/// What these operators add to the query, key and value. Each may be empty.
struct Extras {
  Expr mask;
  Expr bias;
  Expr past_key;
  Expr past_value;
  Expr past_length;  // the past is then a buffer, which the present has the size of
};

/// Gives the output, the present key and value, and the scores if they are kept.
Exprs attend_with(OnnxNode& node, Attention attention, const Extras& extras) {
  Dim past = extras.past_key ? extras.past_key.known_dim(2) : 0;
  const bool is_buffer = extras.past_key && extras.past_length;
  const Dim capacity = past;
  if (is_buffer) {
    past = reshape(extras.past_length, {}).constant().int_at(0);
    require(past >= 0 && past <= capacity - attention.key.known_dim(2),
            "{} does not fit after {} tokens of the cache {}", attention.key.type(), past,
            extras.past_key.type());
  }
  if (extras.past_key) {
    const auto joined = [&](Expr cache, Expr fresh) {
      return concat({is_buffer ? slice(cache, 2, 0.0, static_cast<double>(past)) : cache, fresh},
                    2);
    };
    attention.key = joined(extras.past_key, attention.key);
    attention.value = joined(extras.past_value, attention.value);
  }
  const Dim queries = attention.query.known_dim(2);
  const Dim keys = attention.key.known_dim(2);
  attention.scale = read_nonzero_scale(node);
  if (extras.bias) attention.biases.push_back(extras.bias);
  // Padding only lowers a score, so a query that sees nothing else still attends to it.
  const Expr filter = literal_like(attention.query, node.real("mask_filter_value", -10000));
  if (extras.mask) {
    const Expr unpadded = unpadded_keys(extras.mask, attention.query.known_dim(0), queries, keys);
    attention.biases.push_back(select(unpadded, 0.0, filter));
  }
  if (node.flag("unidirectional", false) && queries > 1) make_causal(attention, past);
  const auto present = [&](Expr x) {
    if (!is_buffer) return x;
    return left_open(pad(x, 2, 0.0, static_cast<double>(capacity - keys)),
                     query_positions(node.builder(), 0, capacity) >= static_cast<double>(keys));
  };
  auto [output, scores] = attend(attention);
  if (scores && attention.end_key) {
    scores = left_open(scores, iota(size_of(scores, 3)) >= attention.end_key);
  }
  return {merge_heads(output), present(attention.key), present(attention.value), scores};
}

void promise_self_attention(OnnxNode& node, DType dtype) {
  const Expr x = node.input(0);
  const Dims widths = node.integers("qkv_hidden_sizes", Dims());
  Dim width = dim_if_known(node.input(1), -1);
  if (width != kUnknown) width /= 3;
  if (widths.size() == 3 && widths[2] > 0) width = widths[2];
  node.promise(0, {dtype, {dim_if_known(x, 0), dim_if_known(x, 1), width}});
  node.promise(1, {dtype, Shape::of_rank(5)});
}

/// `projected` holds the query, key and value side by side, and `past` stacks keys on values.
Exprs self_attention(OnnxNode& node, Expr projected, Expr past, Extras extras) {
  node.ignore({"rotary_embedding_dim"});
  if (node.flag("do_rotary", false)) unsupported("do_rotary is not supported");
  const int64_t heads = read_heads(node, "num_heads");
  const Dim total = projected.known_dim(-1);
  const Dims widths = node.integers("qkv_hidden_sizes", Dims(3, total / 3));
  require(widths.size() == 3 && widths[0] > 0 && widths[1] > 0 && widths[2] > 0 &&
              add_dims(add_dims(widths[0], widths[1]), widths[2]) == total,
          "{} cannot be split into a query, key and value of {}", projected.type(),
          list_text(widths));
  const auto part = [&](Dim first, Dim count) {
    return split_heads(features_of(projected, first, count), heads);
  };
  if (past) {
    require(past.rank() == 5 && may_equal(past.dim(0), 2), "the past {} is no pair", past.type());
    extras.past_key = pick(past, 0, 0);
    extras.past_value = pick(past, 0, 1);
  }
  if (node.flag("past_present_share_buffer", false)) {
    require(static_cast<bool>(extras.past_length), "a shared buffer needs past_sequence_length");
  } else {
    extras.past_length = {};
  }
  const Exprs results = attend_with(
      node, {part(0, widths[0]), part(widths[0], widths[1]), part(total - widths[2], widths[2])},
      extras);
  if (!node.wants_output(1)) return {results[0], Expr()};
  return {results[0], concat({unsqueeze(results[1], {0}), unsqueeze(results[2], {0})}, 0)};
}

Exprs float_self_attention(OnnxNode& node) {
  promise_self_attention(node, node.input(0).dtype());
  return self_attention(node, matmul(node.input(0), node.input(1), node.optional_input(2)),
                        node.optional_input(4),
                        {.mask = node.optional_input(3),
                         .bias = node.optional_input(5),
                         .past_length = node.optional_input(6)});
}

Exprs quantized_self_attention(OnnxNode& node) {
  const Expr bias = node.input(2);
  promise_self_attention(node, bias.dtype());
  const Expr sums = matmul(centred(node.input(0), per_tensor(node.optional_input(6))),
                           centred(node.input(1), node.optional_input(7)));
  const Expr scale = product_scale(per_tensor(node.input(3)), node.input(4));
  const Expr projected = multiply_add(convert(sums, DType::f32), scale, bias);
  return self_attention(node, projected, node.optional_input(8), {.mask = node.optional_input(5)});
}

/// The query, key and value by head, from any of the layouts of MultiHeadAttention.
Attention unpack_heads(OnnxNode& node, int64_t heads) {
  const Expr bias = node.optional_input(3);
  Dim used = 0;
  const auto by_head = [&](Expr x) {
    if (x.rank() == 4) return x;  // a cached key or value, which has its bias already
    const Dim width = x.known_dim(-1);
    if (bias) x = x + features_of(bias, used, width);
    used += width;
    return split_heads(x, heads);
  };
  const auto unpacked = [&](Expr x, int64_t i) { return by_head(merge_axes(pick(x, 3, i), 2, 4)); };
  const Expr query = node.input(0);
  if (query.rank() == 5) return {unpacked(query, 0), unpacked(query, 1), unpacked(query, 2)};
  const Expr key = node.input(1);
  if (key.rank() == 5) return {by_head(query), unpacked(key, 0), unpacked(key, 1)};
  return {by_head(query), by_head(key), by_head(node.input(2))};
}

Exprs multi_head_attention(OnnxNode& node) {
  const Expr query = node.input(0);
  const int64_t heads = read_heads(node, "num_heads");
  const Dim batch = dim_if_known(query, 0);
  const Expr value = node.optional_input(2);
  const bool has_plain_value = value && value.shape().has_rank() && value.rank() == 3;
  node.promise(0, {query.dtype(),
                   {batch, dim_if_known(query, 1), has_plain_value ? value.dim(2) : kUnknown}});
  for (const int i : {1, 2, 3})
    node.promise(i, {query.dtype(), {batch, heads, kUnknown, kUnknown}});
  if (node.has_input(9)) unsupported("cache_indirection is not supported");
  require(node.has_input(6) == node.has_input(7), "past_key and past_value must come together");
  Attention attention = unpack_heads(node, heads);
  if (node.wants_output(3)) attention.keep = ScoreStage::masked;
  return attend_with(node, attention,
                     {node.optional_input(4), node.optional_input(5), node.optional_input(6),
                      node.optional_input(7), node.optional_input(8)});
}

}  // namespace

void add_fused_attention_rules(Rules& rules) {
  rules.add("com.microsoft.Attention", float_self_attention);
  rules.add("com.microsoft.MultiHeadAttention", multi_head_attention);
  rules.add("com.microsoft.QAttention", quantized_self_attention);
}

}  // namespace assay::onnx
