// Recurrent cells, and the loop that runs one over time.
//
// State stays fp64 from step to step, but is declared as the tensor's type, so that a shadow adds
// its noise at every step. Callers hoist the products with the inputs out of the loop, and
// transpose recurrent weights to [units, gates] there too, which a product reads faster.
#pragma once

#include "lower/control.h"

namespace assay {

using Activation = std::function<Expr(Expr)>;

struct Recurrence {
  Exprs sequences;  // each [time, batch, ...]
  Exprs state;      // each [batch, units]; the first is what a step puts out
  bool is_reversed = false;
  /// The steps of each item of the batch, or empty. Past them its state stays and its output is 0.
  Expr lengths;
};

/// From one step of each sequence and the state to the next state.
using Cell = std::function<Exprs(Subgraph&, const Exprs& step, const Exprs& state)>;

/// Gives the outputs of all steps, [time, batch, units], then the last state.
Exprs recur(const Recurrence& recurrence, const Cell& cell);

struct LstmGate {
  Expr sum;  // of the products with the input and the last output, and the bias
  Activation activation;
  Expr peephole;  // may be empty
};

struct LstmStep {
  /// One of the first two may have no sum: it is then one minus the other.
  LstmGate input, forget, candidate, output;
  Activation squash;  // of the memory, on its way out
  Activation limit;   // of the memory that is kept; may be empty
};

/// Gives the output and the next memory.
Exprs lstm_cell(const LstmStep& step, Expr memory);

struct GruStep {
  // The input's share of the sums, with their biases: [batch, 2·units] for the update and reset
  // gates, and [batch, units].
  Expr gates, candidate;
  Expr gate_weights, candidate_weights;  // recurrent: [units, 2·units] and [units, units]
  Expr candidate_bias;                   // of the recurrent product; may be empty
  Activation gate_activation, candidate_activation;
  bool resets_after_product = false;
};

Expr gru_cell(const GruStep& step, Expr state);

}  // namespace assay
