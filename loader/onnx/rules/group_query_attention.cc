// onnxruntime's GroupQueryAttention, in which each sequence fills its own share of a cache.
#include <algorithm>

#include "kernels/indexing/gather.h"
#include "loader/onnx/rules/attention.h"
#include "lower/normalization.h"
#include "lower/rotary.h"

namespace assay::onnx {
namespace {

/// Where the new tokens go. The expressions have one row for each sequence.
struct Placement {
  Expr start;  // the position of the first query
  Expr end;    // the tokens in the cache afterwards
  Dim longest = 0;
  Dim latest_start = 0;
  bool is_prompt = false;
  bool is_padded = false;  // some queries lie at or after the end
};

Placement place_tokens(OnnxNode& node, Dim batch, Dim queries, Dim cached, Dim fresh) {
  const Dims total = node.constant_integers(6);
  require(total.size() == 1 && total[0] >= 0, "total_sequence_length is {}", list_text(total));
  const bool has_counts = node.has_input(16);
  Placement placement{.longest = total[0], .is_prompt = !has_counts && total[0] == queries};
  Dims ends = node.constant_integers(5);
  const Dims counts = has_counts ? node.constant_integers(16) : Dims(ends.size(), queries);
  require(std::ssize(ends) == batch && std::ssize(counts) == batch,
          "a batch of {} needs a length for each sequence", batch);
  Dims starts;
  for (Dim i = 0; i < batch; ++i) {
    require(ends[i] >= -1 && ends[i] < total[0], "seqlens_k holds {}, but the total length is {}",
            ends[i], total[0]);
    require(counts[i] >= 0 && counts[i] <= queries, "query_seqlens holds {}, not 0 to {}",
            counts[i], queries);
    ++ends[i];
    starts.push_back(placement.is_prompt ? 0 : ends[i] - counts[i]);
    require(starts[i] >= 0 && (fresh == 0 ? ends[i] : starts[i]) <= cached,
            "a sequence of {} tokens cannot come from {} new ones and a cache of {}", ends[i],
            counts[i], cached);
    placement.latest_start = std::max(placement.latest_start, starts[i]);
    placement.is_padded = placement.is_padded || ends[i] - starts[i] < queries;
  }
  placement.start = unsqueeze(integers(node.builder(), starts), {1});
  placement.end = unsqueeze(integers(node.builder(), ends), {1});
  return placement;
}

/// `capacity` rows: those of the past before the start, then the fresh ones, then zeros.
Expr updated_cache(Expr past, Expr fresh, const Placement& placement, Dim capacity) {
  Builder& builder = fresh.builder();
  const auto cached = static_cast<double>(past ? past.dim(2) : 0);
  const Expr rows = pad(past ? concat({past, fresh}, 2) : fresh, 2, 0.0, 1.0);
  const Expr position = iota(integers(builder, {capacity}));
  // With no fresh rows, another layer has written the cache already.
  const Expr start = fresh.dim(2) == 0 ? placement.end : placement.start;
  const Expr source = select(position < start, position, position - start + cached);
  return builder.emit(Gather{2, 1}, {rows, select(position < placement.end, source, -1.0)});
}

Attention unpack_groups(OnnxNode& node, int64_t heads, int64_t key_heads) {
  if (node.has_input(1)) {
    return {split_heads(node.input(0), heads), split_heads(node.input(1), key_heads),
            split_heads(node.input(2), key_heads)};
  }
  const Expr packed = split_heads(node.input(0), heads + 2 * key_heads);
  const auto part = [&](int64_t first, int64_t count) {
    return slice(packed, 1, static_cast<double>(first), static_cast<double>(first + count));
  };
  return {part(0, heads), part(heads, key_heads), part(heads + key_heads, key_heads)};
}

void normalize_and_rotate(OnnxNode& node, Attention& attention, const Placement& placement) {
  const double epsilon = node.real("qk_norm_epsilon", 1e-6);
  const auto normalized = [&](Expr x, int gain, std::string_view name) {
    const double own = node.real(name, epsilon);
    return node.has_input(gain) ? normalize(x, {3}, own, false) * node.input(gain) : x;
  };
  attention.query = normalized(attention.query, 14, "q_norm_epsilon");
  attention.key = normalized(attention.key, 15, "k_norm_epsilon");

  const bool interleaved = node.flag("rotary_interleaved", false);
  if (!node.flag("do_rotary", false)) return;
  const Expr offsets = iota(size_of(attention.query, 2));
  Expr positions = node.optional_input(9);
  if (!positions) {
    // Padding may lie beyond the tables.
    positions = select(placement.start + offsets < placement.end, placement.start + offsets, 0.0);
  } else if (placement.is_prompt) {
    positions = unsqueeze(pick(reshape(positions, {-1.0}), 0, 0) + offsets, {0});
  }
  for (Expr* x : {&attention.query, &attention.key}) {
    if (x->dim(2) == 0) continue;
    *x = rotate_by_position(*x, node.input(7), node.input(8), positions,
                            interleaved ? Pairing::neighbours : Pairing::halves);
  }
}

void read_visibility(OnnxNode& node, Attention& attention, const Placement& placement) {
  const Expr end = unsqueeze(placement.end, {1, 2});
  const Expr position = unsqueeze(placement.start, {1, 2}) +
                        query_positions(node.builder(), 0, attention.query.dim(2));
  const bool is_causal = node.flag("causal", true);
  attention.end_key = is_causal ? min(position + 1.0, end) : end;
  if (is_causal) attention.reach = placement.latest_start + 1;
  const int64_t window = node.integer("local_window_size", -1);
  if (window >= 0) attention.first_key = position + 1.0 - integers(node.builder(), {window});
  if (node.has_input(10)) attention.biases = {features_of(node.input(10), 0, placement.longest)};
  if (node.integer("smooth_softmax", 0) == 1) attention.sink = literal_like(attention.query, 0);
  if (node.has_input(11)) attention.sink = along_axis(node.input(11), 1, 4);
}

void promise_groups(OnnxNode& node, int64_t heads, int64_t key_heads) {
  const Expr query = node.input(0);
  const Dim batch = dim_if_known(query, 0);
  const Dim queries = dim_if_known(query, 1);
  Dim features = dim_if_known(query, 2);
  if (features != kUnknown) features /= node.has_input(1) ? heads : heads + 2 * key_heads;
  node.promise(0, {query.dtype(), {batch, queries, multiply_dims(heads, features)}});
  for (const int i : {1, 2})
    node.promise(i, {query.dtype(), {batch, key_heads, kUnknown, features}});
  node.promise(3, {query.dtype(), {batch, heads, queries, kUnknown}});
}

Exprs group_query_attention(OnnxNode& node) {
  node.ignore({"kv_cache_bit_width"});
  if (node.text("k_quant_type", "NONE") != "NONE" || node.text("v_quant_type", "NONE") != "NONE") {
    unsupported("a quantized cache is not supported");
  }
  if (node.flag("sliding_window_cache", false))
    unsupported("sliding_window_cache is not supported");
  const int64_t heads = read_heads(node, "num_heads");
  const int64_t key_heads = read_heads(node, "kv_num_heads");
  promise_groups(node, heads, key_heads);
  require(node.has_input(3) == node.has_input(4), "past_key and past_value must come together");

  Attention attention = unpack_groups(node, heads, key_heads);
  const Dim queries = attention.query.known_dim(2);
  const Dim fresh = attention.key.known_dim(2);
  const Dim cached = node.has_input(3) ? node.input(3).known_dim(2) : 0;
  require((fresh == queries || fresh == 0) && attention.value.known_dim(2) == fresh &&
              (!node.has_input(4) || node.input(4).known_dim(2) == cached),
          "the queries, keys and values differ in length");
  const Placement placement =
      place_tokens(node, attention.query.known_dim(0), queries, cached, fresh);
  normalize_and_rotate(node, attention, placement);
  const Dim capacity = std::max(cached, placement.longest);
  const Expr key = updated_cache(node.optional_input(3), attention.key, placement, capacity);
  const Expr value = updated_cache(node.optional_input(4), attention.value, placement, capacity);
  attention.key = slice(key, 2, 0.0, static_cast<double>(placement.longest));
  attention.value = slice(value, 2, 0.0, static_cast<double>(placement.longest));
  attention.scale = read_nonzero_scale(node);
  attention.softcap = node.real("softcap", 0);
  read_visibility(node, attention, placement);
  const int64_t stage = node.integer("qk_output", 0);
  if (node.wants_output(3)) {
    require(stage == 1 || stage == 2, "qk_output is {}, not 1 or 2", stage);
    attention.keep = stage == 1 ? ScoreStage::masked : ScoreStage::normalized;
  }

  auto [output, scores] = attend(attention);
  const auto open_from = [&](Expr x, Expr first_row) {
    return left_open(x,
                     query_positions(node.builder(), 0, x.dim(2)) >= unsqueeze(first_row, {1, 2}));
  };
  if (scores && stage == 1) {
    const Expr position = iota(size_of(scores, 3));
    scores = left_open(scores, position >= attention.end_key);
    if (attention.first_key) scores = left_open(scores, position < attention.first_key);
  }
  for (Expr* x : {&output, &scores}) {
    if (*x && placement.is_padded) *x = open_from(*x, placement.end - placement.start);
  }
  return {merge_heads(output), open_from(key, placement.end), open_from(value, placement.end),
          scores};
}

}  // namespace

void add_group_query_attention_rules(Rules& rules) {
  rules.add("com.microsoft.GroupQueryAttention", group_query_attention);
}

}  // namespace assay::onnx
