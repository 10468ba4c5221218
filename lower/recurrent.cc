#include "lower/recurrent.h"

#include <algorithm>

#include "lower/linear.h"

namespace assay {
namespace {

Expr reversed_in_time(Expr x) { return slice(x, 0, -1.0, -kToTheEnd, -1); }

Expr open_gate(const LstmGate& gate, Expr memory) {
  if (!gate.sum) return {};
  return gate.activation(gate.peephole ? multiply_add(gate.peephole, memory, gate.sum) : gate.sum);
}

}  // namespace

Exprs recur(const Recurrence& recurrence, const Cell& cell) {
  const Expr steps = size_of(recurrence.sequences.at(0), 0);
  Exprs sequences = recurrence.sequences;
  if (recurrence.lengths) {
    const Expr lengths = convert(recurrence.lengths, DType::i64);
    sequences.push_back(unsqueeze(iota(steps), {1, 2}) < unsqueeze(lengths, {1}));
  }
  if (recurrence.is_reversed)
    std::ranges::transform(sequences, sequences.begin(), reversed_in_time);
  Exprs initial = recurrence.state;
  std::ranges::transform(initial, initial.begin(), held_wide);

  Exprs results = loop(steps, initial, [&](Subgraph& inner, Expr time, const Exprs& state) -> Trip {
    // A cell needs ranks, so where the loop has forgotten them they are told again.
    Exprs current = state;
    for (size_t i = 0; i < state.size(); ++i) {
      if (state[i].shape().has_rank()) continue;
      current[i] = reshape(state[i], {shape_of(inner.use(initial[i]))});
    }
    Exprs step;
    for (const Expr& sequence : sequences) step.push_back(gather(inner.use(sequence), time));
    Exprs next = cell(inner, step, current);
    if (!recurrence.lengths) return {next, {next[0]}};
    const Expr is_running = step.back();
    const Expr output = select(is_running, next[0], 0.0);
    for (size_t i = 0; i < next.size(); ++i) next[i] = select(is_running, next[i], current[i]);
    return {next, {output}};
  });
  for (size_t i = 0; i < initial.size(); ++i) {
    if (results[i].shape() != initial[i].shape()) {
      results[i] = reshape(results[i], {shape_of(initial[i])});
    }
  }
  if (recurrence.is_reversed) results.back() = reversed_in_time(results.back());
  std::rotate(results.begin(), results.end() - 1, results.end());
  return results;
}

Exprs lstm_cell(const LstmStep& step, Expr memory) {
  Expr input = open_gate(step.input, memory);
  Expr forget = open_gate(step.forget, memory);
  if (!input) input = 1.0 - forget;
  if (!forget) forget = 1.0 - input;
  Expr next = multiply_add(forget, memory, input * open_gate(step.candidate, memory));
  if (step.limit) next = step.limit(next);
  return {open_gate(step.output, next) * step.squash(next), next};
}

Expr gru_cell(const GruStep& step, Expr state) {
  const Expr units = size_of(step.candidate_weights, 0);
  const Expr gates = step.gate_activation(matmul(state, step.gate_weights, step.gates));
  const Expr update = slice(gates, 1, 0.0, units);
  const Expr reset = slice(gates, 1, units, kToTheEnd);
  const Expr sum =
      step.resets_after_product
          ? multiply_add(reset, matmul(state, step.candidate_weights, step.candidate_bias),
                         step.candidate)
          : matmul(reset * state, step.candidate_weights,
                   step.candidate_bias ? step.candidate + step.candidate_bias : step.candidate);
  return multiply_add(update, state, (1.0 - update) * step.candidate_activation(sum));
}

}  // namespace assay
