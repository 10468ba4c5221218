// Linear algebra beyond the matrix product.
#include "kernels/linear/det.h"
#include "loader/onnx/rules.h"
#include "lower/einsum.h"

namespace assay::onnx {

void add_algebra_rules(Rules& rules) {
  rules.add("Det", [](OnnxNode& node) { return node.builder().emit(Det{}, {node.input(0)}); });
  rules.add("Einsum", [](OnnxNode& node) { return einsum(node.text("equation"), node.inputs()); });
}

}  // namespace assay::onnx
