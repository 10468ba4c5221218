// The operators that mix tokens through a state of fixed size.
#include <cmath>

#include "kernels/linear/conv.h"
#include "loader/onnx/rules/attention.h"
#include "lower/control.h"
#include "lower/linear.h"

namespace assay::onnx {
namespace {

/// For all tokens or for one. Each is [batch, heads, tokens, features].
struct Tokens {
  Expr query;
  Expr key;
  Expr value;
  Expr retention;  // the share of the state that stays; may be empty
  Expr rate;       // of the delta rule; may be empty
};

/// The state is [batch, key heads, key features, value features].
Trip linear_attention_step(const Tokens& token, Expr state) {
  if (token.retention) state = state * move_axis(token.retention, 3, 2);
  const Expr written =
      token.rate ? token.rate * (token.value - matmul(token.key, state)) : token.value;
  state = multiply_add(move_axis(token.key, 3, 2), written, state);
  return {{state}, {weigh_values(token.query, state)}};
}

Tokens read_tokens(OnnxNode& node, int64_t heads, int64_t key_heads, DType working) {
  const auto [decays, corrects] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}},
                                                         {"linear", {false, false}}});
  require(decays == node.has_input(4), "decay belongs with the gated rules, and only with them");
  require(corrects == node.has_input(5), "beta belongs with the delta rules, and only with them");
  const auto by_head = [&](int i, int64_t count) {
    require(node.input(i).known_dim(0) == node.input(0).known_dim(0) &&
                node.input(i).known_dim(1) == node.input(0).known_dim(1),
            "{} does not fit the query {}", node.input(i).type(), node.input(0).type());
    return split_heads(node.builder().declare(node.input(i), working), count);
  };
  Tokens tokens{by_head(0, heads), by_head(1, key_heads), by_head(2, key_heads)};
  if (decays) tokens.retention = exp(by_head(4, key_heads));
  if (corrects) {
    tokens.rate = by_head(5, node.input(5).known_dim(-1) == 1 ? 1 : key_heads);
    require(tokens.rate.dim(3) == 1, "beta {} has too many features", node.input(5).type());
  }
  return tokens;
}

Exprs linear_attention(OnnxNode& node) {
  node.ignore({"chunk_size"});
  Builder& builder = node.builder();
  const int64_t heads = read_heads(node, "q_num_heads");
  const int64_t key_heads = read_heads(node, "kv_num_heads");
  const Expr query = node.input(0);
  const Expr past = node.optional_input(3);
  const DType state_dtype = past ? past.dtype() : query.dtype();
  const auto features = [&](int i) {
    const Dim width = dim_if_known(node.input(i), 2);
    return width == kUnknown ? kUnknown : width / key_heads;
  };
  const Dims state_dims{dim_if_known(query, 0), key_heads, features(1), features(2)};
  node.promise(0, {query.dtype(),
                   {state_dims[0], dim_if_known(query, 1), multiply_dims(heads, state_dims[3])}});
  node.promise(1, {state_dtype, state_dims});

  const DType working = is_half(query.dtype()) ? DType::f32 : query.dtype();
  const Tokens all = read_tokens(node, heads, key_heads, working);
  require(!past || may_equal(past.shape(), state_dims), "the past state is not {}",
          dims_text(state_dims));
  const Expr initial = past ? builder.declare(past, working)
                            : broadcast(literal_like(all.key, 0), integers(builder, state_dims));
  const LoopBody step = [&](Subgraph& inner, Expr index, const Exprs& carried) {
    const auto now = [&](Expr x) { return x ? gather(inner.use(x), unsqueeze(index, {0}), 2) : x; };
    return linear_attention_step(
        {now(all.query), now(all.key), now(all.value), now(all.retention), now(all.rate)},
        carried[0]);
  };
  const Exprs results = loop(size_of(query, 1), {held_wide(initial)}, step);
  const double scale =
      read_nonzero_scale(node).value_or(1 / std::sqrt(static_cast<double>(state_dims[2])));
  const Expr output = move_axis(merge_axes(results[1], 2, 5), 0, 1);
  return {builder.declare(scaled(output, scale), query.dtype()),
          builder.declare(results[0], state_dtype)};
}

Exprs causal_conv_with_state(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr filter = node.input(1);
  const Dim taps = dim_if_known(filter, 2);
  node.promise(0, x.type());
  node.promise(
      1, {x.dtype(), {dim_if_known(x, 0), dim_if_known(x, 1), taps > 0 ? taps - 1 : kUnknown}});
  const Dim kept = filter.known_dim(2) - 1;
  const Expr past = node.optional_input(3);
  require(kept >= 0 && (!past || past.known_dim(2) == kept),
          "the filter {} needs a past of one step less than its length", filter.type());
  const Expr padded = past ? concat({past, x}, 2) : pad(x, 2, static_cast<double>(kept), 0.0);
  Exprs operands{padded, filter};
  if (node.has_input(2)) operands.push_back(node.input(2));
  const Expr y = node.builder().emit(Conv{{{.size = taps}}, x.known_dim(1)}, operands);
  const bool activates =
      node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return {activates ? unary(Function::swish, y) : y,
          slice(padded, 2, static_cast<double>(-kept), kept == 0 ? 0 : kToTheEnd)};
}

}  // namespace

void add_linear_attention_rules(Rules& rules) {
  rules.add("CausalConvWithState", causal_conv_with_state);
  rules.add("LinearAttention", linear_attention);
}

}  // namespace assay::onnx
