// The inputs and outputs of a model. A GraphDef lists neither, so they follow from its
// placeholders, from the nodes that nothing reads, from the files beside it, and from the user's
// cuts.
#pragma once

#include "loader/graphdef/companions.h"
#include "loader/load.h"

namespace assay::graphdef {

/// An attribute by which a file that assay wrote names its outputs, as pairs of a position among
/// them and an output of the node. Runtimes pass over names that begin like this.
constexpr const char* kOutputMarks = "_assay_outputs";

struct Input {
  std::string name;
  Type declared;
  Type assumed;  // may know more, from the values that will be given
  /// The file has no placeholder of this type for it.
  bool is_new = false;
};

struct Ends {
  std::vector<Input> inputs;
  Names outputs;
  NameSet cut_away;  // the placeholders that the outputs do not need
  Dataflow flow;     // in which the inputs are given
};

Ends find_ends(const GraphDef& graph, const Companions& companions, const LoadOptions& options);

/// Visits the tensors that a runtime computes for `tensors`, and the nodes that control edges make
/// it run, until `visit` gives false.
void walk_back(const Dataflow& flow, Names tensors,
               const std::function<bool(const std::string&)>& visit);

}  // namespace assay::graphdef
