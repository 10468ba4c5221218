// Changes of element type.
#include "loader/onnx/rules.h"

namespace assay::onnx {

void add_cast_rules(Rules& rules) {
  rules.add("Cast", [](OnnxNode& node) { return convert(node.input(0), node.dtype("to")); });
}

}  // namespace assay::onnx
