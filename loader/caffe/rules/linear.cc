// Products with weights: dense, embedding and recurrent layers.
#include "lower/linear.h"

#include "loader/caffe/rules.h"
#include "lower/normalization.h"
#include "lower/recurrent.h"

namespace assay::caffe {
namespace {

Expr optional_bias(BlobNode& node, Dim outputs) {
  return node.flag("bias_term", true) ? node.weights(1, {outputs}) : Expr();
}

Expr inner_product(BlobNode& node) {
  const Expr x = flattened_from(node.input(0), node.integer("axis", 1));
  const Dim outputs = node.integer("num_output");
  const bool is_transposed = node.flag("transpose", false);
  const Expr weights =
      node.weights(0, is_transposed ? Dims{x.dim(-1), outputs} : Dims{outputs, x.dim(-1)});
  const Expr bias = optional_bias(node, outputs);
  return is_transposed ? matmul(x, weights, bias) : dense_rows(x, weights, bias);
}

Expr embed(BlobNode& node) {
  const Dim outputs = node.integer("num_output");
  const Expr table = node.weights(0, {node.integer("input_dim"), outputs});
  return affine(gather(table, convert(node.input(0), DType::i64)), {},
                optional_bias(node, outputs));
}

/// The inputs are x [time, batch, ...], marks [time, batch] that are 0 where a sequence begins, and
/// with `expose_hidden` the states. `cell` takes the sums of all gates, and the state with the
/// marks applied.
Exprs recurrent(BlobNode& node, Dim gates, int states,
                const std::function<Exprs(Expr sums, const Exprs& state)>& cell) {
  node.ignore({"debug_info"});
  const bool is_exposed = node.flag("expose_hidden", false);
  if (node.input_count() > 2 + (is_exposed ? states : 0)) unsupported("it has a static input");
  const Dim units = node.integer("num_output");
  const Expr x = merge_axes(node.input(0), 2, node.input(0).rank());
  Recurrence recurrence{
      {dense(x, node.weights(0, {gates * units, x.dim(2)}), node.weights(1, {gates * units})),
       unsqueeze(node.input(1), {2})}};
  for (int i = 0; i < states; ++i) {
    const Expr shape = sizes(node.builder(), {size_of(x, 1), number(units)});
    recurrence.state.push_back(is_exposed ? reshape(node.input(2 + i), {shape})
                                          : broadcast(literal_like(x, 0), shape));
  }
  const Expr feedback = transpose(node.weights(2, {gates * units, units}), {1, 0});
  Exprs results = recur(recurrence, [&](Subgraph& inner, const Exprs& step, Exprs state) {
    for (Expr& part : state) part = part * step[1];
    return cell(matmul(state[0], inner.use(feedback), step[0]), state);
  });
  for (size_t i = 1; i < results.size(); ++i) results[i] = unsqueeze(results[i], {0});
  return results;
}

Expr squashed(Expr x) { return unary(Function::tanh, x); }

Exprs lstm(BlobNode& node) {
  const double units = number(node.integer("num_output"));
  return recurrent(node, 4, 2, [&](Expr sums, const Exprs& state) {
    const auto part = [&](int i) { return slice(sums, 1, i * units, (i + 1) * units); };
    const auto sigmoid = [](Expr x) { return unary(Function::sigmoid, x); };
    return lstm_cell({.input = {part(0), sigmoid},
                      .forget = {part(1), sigmoid},
                      .candidate = {part(3), squashed},
                      .output = {part(2), sigmoid},
                      .squash = squashed},
                     state[1]);
  });
}

Exprs rnn(BlobNode& node) {
  Exprs results =
      recurrent(node, 1, 1, [](Expr sums, const Exprs&) { return Exprs{squashed(sums)}; });
  const Dim units = node.integer("num_output");
  results[0] =
      squashed(dense(results[0], node.weights(3, {units, units}), node.weights(4, {units})));
  return results;
}

}  // namespace

void add_linear_rules(Rules& rules) {
  rules.add("Embed", embed);
  rules.add("InnerProduct", inner_product);
  rules.add("LSTM", lstm);
  rules.add("RNN", rnn);
}

}  // namespace assay::caffe
