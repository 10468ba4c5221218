// Model-local functions, expanded at load so that their nodes are source nodes like any other.
#pragma once

#include "loader/onnx/proto.h"

namespace assay::onnx {

/// Replaces each call by the function's nodes, named "call/inner". A function that imports another
/// version of an opset than its caller cannot share a graph with it: that call stays one node,
/// and gets the nodes as its `body`. Refuses recursion, and expansion past a limit.
void inline_functions(ModelProto& model);

}  // namespace assay::onnx
