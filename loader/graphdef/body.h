// What some tensors need, as steps in order. All control flow has one form here: the nodes of a
// TensorFlow 1 loop or conditional become one While or If, with bodies as in TensorFlow 2.
#pragma once

#include "loader/graphdef/dataflow.h"

namespace assay::graphdef {

struct Body;
using BodyPtr = std::shared_ptr<const Body>;

struct Step {
  NodePtr node;
  Names inputs;
  Names outputs;  // empty for those that nothing needs
  /// A condition and a body, the branches in order, or the function that is called.
  std::vector<BodyPtr> bodies;
  std::string unsupported;
};
using StepPtr = std::shared_ptr<const Step>;

/// No tensor if the node is no Const, or is left to its rule, which says what is wrong with it.
Tensor plain_constant(const Step& step);

struct Body {
  Names arguments;
  std::vector<StepPtr> steps;
  Names results;
  int64_t size = 0;  // in steps, with those of the bodies inside
};

/// The arguments are the given tensors that `results` need. Steps keep the file's order if they
/// can.
Body find_body(const GraphDef& graph, const Dataflow& flow, const Names& results);

}  // namespace assay::graphdef
