// The tensors of one subgraph, and the lowering of its operators in order.
#pragma once

#include "loader/tflite/node.h"

namespace assay::tflite {

class Scope {
 public:
  Scope(Builder& builder, Site site);

  void define(int tensor, Expr value) { values_[tensor] = value; }
  /// A constant is read when it is first needed.
  Expr find(int tensor);
  /// The present value of a slot of the `StatePlan`.
  Expr& state(int slot) { return state_[slot]; }

  /// Defines the node's outputs. Gives the reason if it is opaque, or else an empty string.
  std::string lower(const OperatorInfo& node, bool leave_opaque = false);

 private:
  Builder& builder_;
  std::shared_ptr<const Site> site_;
  Exprs values_;
  Exprs state_;
};

}  // namespace assay::tflite
