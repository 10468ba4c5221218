// Changes of element type.
#include "kernels/elementwise/convert.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

Expr cast_to(OnnxNode& node, DType to) {
  const Expr x = node.input(0);
  const bool saturate = node.flag("saturate", true);
  const auto exponent =
      node.choice<ExponentRounding>("round_mode", {{"up", ExponentRounding::up},
                                                   {"down", ExponentRounding::down},
                                                   {"nearest", ExponentRounding::nearest}});
  // Unlike wider integers, those of less than a byte take the nearest value.
  if (is_float(x.dtype()) && is_integer(to) && bit_width(to) < 8) {
    return convert(unary(Function::round_even, x), to);
  }
  if (!is_float(to) || bit_width(to) != 8 || x.dtype() == to) return convert(x, to);
  return node.builder().emit(Convert{.to = to, .saturate = saturate, .exponent = exponent}, {x});
}

}  // namespace

void add_cast_rules(Rules& rules) {
  rules.add("Cast", [](OnnxNode& node) { return cast_to(node, node.dtype("to")); });
  rules.add("CastLike", [](OnnxNode& node) { return cast_to(node, node.input(1).dtype()); });
  rules.add("BitCast", [](OnnxNode& node) {
    return node.builder().emit(Bitcast{node.dtype("to")}, {node.input(0)});
  });
}

}  // namespace assay::onnx
