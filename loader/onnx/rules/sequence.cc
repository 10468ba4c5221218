// Sequences and optionals.
#include "kernels/control/lists.h"
#include "loader/onnx/rules.h"
#include "lower/control.h"

namespace assay::onnx {
namespace {

Expr split_to_sequence(OnnxNode& node) {
  const bool keeps_axis = node.flag("keepdims", true) || node.has_input(1);
  const Expr lengths =
      node.has_input(1) ? node.input(1) : node.builder().constant(Tensor::scalar(DType::i64, 1));
  return node.builder().emit(ListSplit{node.integer("axis", 0), !keeps_axis},
                             {node.input(0), lengths});
}

Expr optional_rule(OnnxNode& node) {
  node.ignore({"type"});
  if (node.has_input(0)) return as_optional(node.input(0));
  const Type held = node.type("type");
  if (held.dtype == DType::unknown) unsupported("an optional of this type is not supported");
  return make_list(node.builder(), held.dtype, {},
                   held.is_list() ? Form::optional_list : Form::optional_tensor);
}

Expr optional_has_element(OnnxNode& node) {
  const Expr x = node.optional_input(0);
  if (x && is_optional(x)) return list_length(x) > 0.0;
  return node.builder().constant(Tensor::scalar(DType::boolean, x ? 1 : 0));
}

}  // namespace

void add_sequence_rules(Rules& rules) {
  rules.add("ConcatFromSequence", [](OnnxNode& node) {
    const ListConcat op{node.integer("axis"), node.flag("new_axis", false)};
    return node.builder().emit(op, {node.input(0)});
  });
  rules.add("Optional", optional_rule);
  rules.add("OptionalGetElement", [](OnnxNode& node) { return optional_value(node.input(0)); });
  rules.add("OptionalHasElement", optional_has_element);
  rules.add("SequenceAt", [](OnnxNode& node) { return list_at(node.input(0), node.input(1)); });
  rules.add("SequenceConstruct", [](OnnxNode& node) {
    return make_list(node.builder(), node.input(0).dtype(), node.inputs());
  });
  rules.add("SequenceEmpty", [](OnnxNode& node) {
    return make_list(node.builder(), node.dtype("dtype", DType::f32), {});
  });
  rules.add("SequenceErase", [](OnnxNode& node) {
    return list_erase(node.input(0),
                      node.has_input(1) ? node.input(1) : integers(node.builder(), {-1}));
  });
  rules.add("SequenceInsert", [](OnnxNode& node) {
    return list_insert(node.input(0), node.input(1), node.optional_input(2));
  });
  rules.add("SequenceLength", [](OnnxNode& node) { return list_length(node.input(0)); });
  rules.add("SplitToSequence", split_to_sequence);
}

}  // namespace assay::onnx
