// What the float, hybrid and integer recurrent rules share.
#pragma once

#include "loader/tflite/node.h"
#include "lower/recurrent.h"

namespace assay::tflite {

enum LstmGateIndex : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGates };

/// Where the operands of one direction of an LSTM are among the node's inputs.
struct LstmOperands {
  int first = 1;
  int output_state = 18;  // the cell state follows it
  int first_norm = 20;    // kNone if the operator has no layer norm
  int first_auxiliary = kNone;

  int weights(int gate) const { return first + gate; }
  int recurrent(int gate) const { return first + 4 + gate; }
  /// kNone for the cell gate.
  int peephole(int gate) const {
    return gate == kCellGate ? kNone : first + 8 + (gate == kOutputGate ? 2 : gate);
  }
  int bias(int gate) const { return first + 11 + gate; }
  int projection() const { return first + 15; }
  int projection_bias() const { return first + 16; }
  int norm(int gate) const { return first_norm == kNone ? kNone : first_norm + gate; }
};

/// One direction of an LSTM, ready to run.
struct LstmLayer {
  LstmOperands at;
  double cell_clip = 0;  // 0 for none
  double projection_clip = 0;
  bool asymmetric = false;  // of hybrid products
  Expr x, auxiliary;        // [time, batch, features]; the second may be empty
  Recurrence recurrence;    // with its state: the output, then the memory
};

/// Weights of 8 bits, gates and memory of 16. Gives what `recur` gives.
Exprs integer_lstm(const LiteNode& node, LstmLayer layer);
/// The basic kernel on uint8. Gives the operator's four outputs.
Exprs integer_basic_lstm(const LiteNode& node);

/// SVDF's two products on integers: what enters the memory, and the result from its sums.
Expr integer_svdf_features(const LiteNode& node);
Expr integer_svdf_result(const LiteNode& node, Expr sums);

}  // namespace assay::tflite
