// What a model keeps from one run to the next: variable tensors, resource variables, hash tables
// and the flags of CALL_ONCE.
//
// Each piece is a slot. A node that uses slots takes their values after its own operands, and gives
// their next values after its own results. So does a subgraph that such a node calls.
#pragma once

#include <map>

#include "loader/tflite/file.h"

namespace assay::tflite {

struct StatePlan {
  struct Slot {
    std::string name;
    Type type;
    Tensor initial;
  };
  struct Use {
    /// A recurrent operator has one for each of its state operands. Where that is no variable, the
    /// slot is kNone and the next value is dropped.
    int slot = kNone;
    int input = kNone;  // of the node, if the slot is a variable tensor there
  };

  std::vector<Slot> slots;
  /// A hash table is its keys and then its values. The flag of CALL_ONCE comes first.
  std::map<const OperatorInfo*, std::vector<Use>> uses;
  std::map<const TensorInfo*, int> variables;
  /// The nodes whose resources cannot be told before they run.
  std::map<const OperatorInfo*, std::string> unsupported;

  const std::vector<Use>& uses_of(const OperatorInfo& node) const;
  /// kNone if the tensor is not one.
  int slot_of(const TensorInfo& variable) const;
};

/// `entry` may be an edited copy of one of the file's subgraphs. Both must outlive the plan.
StatePlan plan_state(const File& file, const SubgraphInfo& entry);

}  // namespace assay::tflite
