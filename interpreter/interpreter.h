// Runs a graph, or a region of one: each node in order, freeing each value at its last use.
#pragma once

#include "ir/graph.h"

namespace assay {

/// Holds nothing between runs. Subclasses watch a run, or disturb it.
class Interpreter : public Executor {
 public:
  virtual ~Interpreter() = default;

  /// `inputs` follow `region.inputs`. Errors name the source node.
  Tensors run(const Graph& graph, const Region& region, Tensors inputs);
  Tensors run(const Graph& graph, Tensors inputs) final {
    return run(graph, graph.whole, std::move(inputs));
  }

 protected:
  /// Called for every node, in subgraphs too.
  virtual Tensors evaluate(const Graph& graph, int node, Tensors& operands);

  /// Checks `operands` by the node's shape rule, and gives the types of its results.
  static Types result_types(const Graph& graph, const Node& node, const Tensors& operands);
};

}  // namespace assay
