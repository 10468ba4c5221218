// Constants, and operators that read or change sizes.
#include <algorithm>

#include "kernels/movement/shapes.h"
#include "loader/onnx/rules/common.h"

namespace assay::onnx {
namespace {

Tensor constant_value(OnnxNode& node) {
  if (node.has("value_float")) return Tensor::scalar(DType::f32, node.real("value_float"));
  if (node.has("value_int")) return Tensor::from_ints(DType::i64, {}, {node.integer("value_int")});
  if (node.has("value_ints")) return Tensor::of_sizes(node.integers("value_ints"));
  if (node.has("value_string")) return Tensor::from_strings({}, {node.text("value_string")});
  if (node.has("value_floats")) {
    const std::vector<double> values = node.reals("value_floats");
    return Tensor::from_doubles(DType::f32, {std::ssize(values)}, values);
  }
  if (node.has("value_strings")) {
    const std::vector<std::string> values = node.texts("value_strings");
    return Tensor::from_strings({std::ssize(values)}, values);
  }
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Expr constant_of_shape(OnnxNode& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : Tensor::scalar(DType::f32, 0);
  return broadcast(node.builder().constant(value.reshaped({})), node.input(0));
}

Expr shape_rule(OnnxNode& node) {
  const Expr all = node.builder().emit(ShapeOf{}, {node.input(0)});
  if (!node.has("start") && !node.has("end")) return all;
  const auto start = static_cast<double>(node.integer("start", 0));
  return slice(all, 0, start, static_cast<double>(node.integer("end", kMaxRank)));
}

Expr reshape_rule(OnnxNode& node) {
  const Expr shape =
      node.opset() < 5 ? integers(node.builder(), node.integers("shape")) : node.input(1);
  return node.builder().emit(Reshape{!node.flag("allowzero", false)}, {node.input(0), shape});
}

Expr flatten(OnnxNode& node) {
  const Expr x = node.input(0);
  node.promise(0, {x.dtype(), Shape::of_rank(2)});
  const int64_t axis = node.integer("axis", 1);
  const int split = axis == x.rank() ? x.rank() : normalize_axis(axis, x.rank());
  return node.builder().emit(Regroup{{axis_range(0, split), axis_range(split, x.rank())}}, {x});
}

/// Promises the rank that is left when input 1 lists axes to add (+1) or to remove (-1).
void promise_rank_change(OnnxNode& node, int direction) {
  const Expr x = node.input(0);
  if (!node.has_input(1) || !node.input(1).shape().is_known()) return;
  const Dim count = product(node.input(1).shape().dims());
  if (count == 0 || count > kMaxRank || x.rank() + direction * count < 0) return;
  node.promise(0, {x.dtype(), Shape::of_rank(x.rank() + direction * static_cast<int>(count))});
}

Expr squeeze_rule(OnnxNode& node) {
  promise_rank_change(node, -1);
  const Expr x = node.input(0);
  Dims axes = read_axes(node, 1).value_or(Dims());
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.known_dim(axis) == 1) axes.push_back(axis);
    }
  }
  return squeeze(x, axes);
}

Expr unsqueeze_rule(OnnxNode& node) {
  promise_rank_change(node, 1);
  const std::optional<Dims> axes = read_axes(node, 1);
  require(axes.has_value(), "the axes are missing");
  return unsqueeze(node.input(0), *axes);
}

Expr range(OnnxNode& node) {
  node.ignore({"stash_type"});
  const Expr start = reshape(node.input(0), {});
  const Expr limit = reshape(node.input(1), {});
  const Expr delta = reshape(node.input(2), {});
  if (!is_float(start.dtype())) {
    const auto wide = [](Expr x) { return convert(x, DType::i64); };
    const Expr count = -binary(Operation::floor_divide, wide(start) - wide(limit), wide(delta));
    return start + convert(iota(count), start.dtype()) * delta;
  }
  // Runtimes count in double, so that the length does not depend on the type.
  const auto wide = [](Expr x) { return convert(x, DType::f64); };
  const Expr count = unary(Function::ceil, (wide(limit) - wide(start)) / wide(delta));
  return multiply_add(convert(iota(convert(count, DType::i64)), DType::f64), delta, start);
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.add("Constant",
            [](OnnxNode& node) { return node.builder().constant(constant_value(node)); });
  rules.add("ConstantOfShape", constant_of_shape);
  rules.add("Flatten", flatten);
  rules.add("Identity", [](OnnxNode& node) { return node.input(0); });
  rules.add("Range", range);
  rules.add("Reshape", reshape_rule);
  rules.add("Shape", shape_rule);
  rules.add("Size", [](OnnxNode& node) {
    return reduce(Reduction::product, node.builder().emit(ShapeOf{}, {node.input(0)}), {0});
  });
  rules.add("Squeeze", squeeze_rule);
  rules.add("Unsqueeze", unsqueeze_rule);
}

}  // namespace assay::onnx
