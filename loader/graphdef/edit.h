// The GraphDef that a backend gets.
#pragma once

#include "loader/graphdef/ends.h"

namespace assay::graphdef {

/// The binary graph without the nodes that the outputs do not need, and with placeholders at the
/// cuts. If that changes nothing, it is the file itself.
std::vector<Bytes> cut_graph(const GraphDef& graph, const Ends& ends);

/// A GraphDef cannot say what to fetch from it, so a second file lists that, a name to a line.
Program program_fetching(std::vector<Bytes> graph, const Names& tensors);

NodeDef placeholder_node(const std::string& name, const Type& type);

}  // namespace assay::graphdef
