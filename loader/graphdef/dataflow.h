// The edges of a graph or a function, and where TensorFlow 1's control flow puts each tensor.
//
// A Switch passes its data to only one output, and whatever follows the other is not run, until a
// Merge takes the input that has a value. A loop begins with Enter nodes and ends with Exit nodes.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "loader/graphdef/proto.h"

namespace assay::graphdef {

using Names = std::vector<std::string>;
using NameSet = std::unordered_set<std::string>;

class Dataflow {
 public:
  struct Condition {
    std::string predicate;
    bool truth = false;
    bool operator==(const Condition&) const = default;
  };
  /// When a tensor gets a value.
  struct Place {
    std::vector<Condition> conditions;
    bool is_dead = false;  // a constant predicate rules it out
    int loops = 0;

    bool is_unconditional() const { return conditions.empty() && !is_dead && loops == 0; }
  };
  /// The two inputs of a Merge that ends a conditional.
  struct Choice {
    std::string predicate, if_true, if_false;
  };

  /// The `given` tensors come from outside, and need no node.
  Dataflow(std::vector<NodePtr> nodes, NameSet given);

  const std::vector<NodePtr>& nodes() const { return nodes_; }
  bool is_given(const std::string& tensor) const { return given_.contains(tensor); }
  /// Null if there is none.
  NodePtr find(std::string_view node) const;
  NodePtr producer(const std::string& tensor) const;
  /// Whether the tensor is not given, and its producer is an `op`.
  bool comes_from(const std::string& tensor, std::string_view op) const;
  /// The tensor that Identity nodes pass on as this one.
  std::string origin(std::string tensor) const;

  Place place_of(const std::string& tensor) const;

  bool is_loop_merge(const NodeDef& node) const;
  bool is_loop_switch(const NodeDef& node) const;
  /// The inputs of a Merge that are not dead.
  Names live_inputs(const NodeDef& merge) const;
  std::optional<Choice> choice_at(const NodeDef& merge) const;

 private:
  void find_places();
  Place place_from_inputs(const NodeDef& node) const;
  std::optional<bool> constant_truth(std::string predicate) const;

  std::vector<NodePtr> nodes_;
  NameSet given_;
  std::unordered_map<std::string_view, NodePtr> named_;
  std::vector<Place> places_;  // by node; empty if there is no control flow
};

}  // namespace assay::graphdef
