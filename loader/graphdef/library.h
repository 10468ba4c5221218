// The functions that nodes call.
#pragma once

#include "loader/graphdef/dataflow.h"

namespace assay::graphdef {

/// The names of the functions in `Step::bodies`.
Names functions_called(const NodeDef& node, const GraphDef& graph);

/// The function with its tensors named as those of a graph.
FunctionDef with_plain_names(FunctionDef function, const GraphDef& graph);

}  // namespace assay::graphdef
