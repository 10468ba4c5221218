// The Gradient operator names tensors of its graph, and its rule needs the nodes between them.
#pragma once

#include "loader/onnx/proto.h"

namespace assay::onnx {

/// Gives each Gradient node of `graph`, as its `body`, the nodes that compute y from xs and zs.
void attach_gradient_bodies(GraphProto& graph);

}  // namespace assay::onnx
