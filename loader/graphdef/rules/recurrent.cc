// The fused recurrent cells. They give their gates too, which the activations here set aside.
#include "lower/recurrent.h"

#include <algorithm>

#include "loader/graphdef/rules.h"
#include "lower/linear.h"
#include "lower/pieces.h"

namespace assay::graphdef {
namespace {

Activation keeping(Function function, Expr& kept) {
  return [function, &kept](Expr x) { return kept = unary(function, x); };
}

struct BlockCell {
  explicit BlockCell(TfNode& node)
      : is_second_version(node.def().op == "BlockLSTMV2"),
        forget_bias(is_second_version ? 0 : node.real("forget_bias", 1)),
        limit(node.real("cell_clip", is_second_version ? 0 : 3)),
        has_peepholes(node.flag("use_peephole")) {}

  /// `weights` are the matrix, three peepholes and the bias. Gives the input gate, the memory, the
  /// forget and output gates, the candidate, the squashed memory and the output.
  Exprs step(Expr x, Expr memory, Expr output, const Exprs& weights) const {
    Exprs sums = split_evenly(matmul(concat({x, output}, 1), weights[0], weights[4]), 1, 4);
    if (is_second_version) std::swap(sums[1], sums[2]);
    const auto peephole = [&](int i) { return has_peepholes ? weights[i] : Expr(); };
    Exprs all(7);
    LstmStep cell{
        .input = {sums[0], keeping(Function::sigmoid, all[0]), peephole(1)},
        .forget = {sums[2] + forget_bias, keeping(Function::sigmoid, all[2]), peephole(2)},
        .candidate = {sums[1], keeping(Function::tanh, all[4])},
        .output = {sums[3], keeping(Function::sigmoid, all[3]), peephole(3)},
        .squash = keeping(Function::tanh, all[5])};
    if (limit > 0) cell.limit = [this](Expr next) { return clamp(next, -limit, limit); };
    const Exprs next = lstm_cell(cell, memory);
    all[1] = next[1];
    all[6] = next[0];
    return all;
  }

  bool is_second_version;
  double forget_bias;
  double limit;
  bool has_peepholes;
};

Exprs lstm_block_cell(TfNode& node) {
  return BlockCell(node).step(node.input(0), node.input(1), node.input(2), node.inputs(3));
}

/// The steps after the first operand's count are zeros.
Exprs block_lstm(TfNode& node) {
  const BlockCell cell(node);
  const Expr sequence = node.input(1);
  const auto trip = [&](Subgraph& inner, Expr time, const Exprs& state) {
    const Exprs all =
        cell.step(gather(inner.use(sequence), time), state[0], state[1], inner.use(node.inputs(4)));
    return Trip{{all[1], all[6]}, all};
  };
  Exprs results = loop(node.input(0), {held_wide(node.input(2)), held_wide(node.input(3))}, trip);
  results.erase(results.begin(), results.begin() + 2);
  for (Expr& steps : results) steps = pad(steps, 0, 0.0, size_of(sequence, 0) - size_of(steps, 0));
  return results;
}

/// Gives the reset and update gates, the candidate and the output.
Exprs gru_block_cell(TfNode& node) {
  const Expr x = node.input(0);
  const Expr features = size_of(x, 1);
  const auto of_input = [&](int weights, int bias) {
    return matmul(x, slice(node.input(weights), 0, 0.0, features), node.input(bias));
  };
  const auto of_state = [&](int weights) {
    return slice(node.input(weights), 0, features, kToTheEnd);
  };
  Exprs gates;
  Expr candidate;
  const auto update_first = [&](Expr sums) {
    gates = split_evenly(unary(Function::sigmoid, sums), 1, 2);
    return concat({gates[1], gates[0]}, 1);
  };
  const Expr output = gru_cell({.gates = of_input(2, 4),
                                .candidate = of_input(3, 5),
                                .gate_weights = of_state(2),
                                .candidate_weights = of_state(3),
                                .gate_activation = update_first,
                                .candidate_activation = keeping(Function::tanh, candidate)},
                               node.input(1));
  return {gates[0], gates[1], candidate, output};
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add("BlockLSTM BlockLSTMV2", block_lstm);
  rules.add("GRUBlockCell", gru_block_cell);
  rules.add("LSTMBlockCell", lstm_block_cell);
}

}  // namespace assay::graphdef
