#include "lower/gradient.h"

#include <algorithm>
#include <map>
#include <set>

#include "kernels/elementwise/convert.h"
#include "kernels/linear/matmul.h"
#include "kernels/movement/movement.h"
#include "kernels/movement/shapes.h"

namespace assay {
namespace {

/// Undoes the broadcast of `x` in its gradient.
Expr summed_like(Expr gradient, Expr x) {
  const int extra = gradient.rank() - x.rank();
  Dims axes = axis_range(0, extra);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.known_dim(axis) != gradient.known_dim(extra + axis)) axes.push_back(extra + axis);
  }
  if (axes.empty()) return gradient;
  return reshape(reduce(Reduction::sum, gradient, axes), {shape_of(x)});
}

// Each of these gives the gradient of one operand from `g`, that of the result `y`, or nothing if
// there is no rule.

Expr unary_gradient(Function function, Expr x, Expr y, Expr g) {
  // clang-format off
  switch (function) {
    case Function::negate: return -g;
    case Function::abs: return g * unary(Function::sign, x);
    case Function::reciprocal: return -(g * y * y);
    case Function::sqrt: return g / (2.0 * y);
    case Function::exp: return g * y;
    case Function::log: return g / x;
    case Function::sin: return g * unary(Function::cos, x);
    case Function::cos: return -(g * unary(Function::sin, x));
    case Function::tanh: return g * (1.0 - y * y);
    case Function::sigmoid: return g * y * (1.0 - y);
    case Function::softplus: return g * unary(Function::sigmoid, x);
    case Function::relu: return select(x > 0.0, g, 0.0);
    default: return {};
  }
  // clang-format on
}

Expr binary_gradient(Operation operation, const Exprs& in, size_t side, Expr y, Expr g) {
  // clang-format off
  switch (operation) {
    case Operation::add: return g;
    case Operation::subtract: return side == 0 ? g : -g;
    case Operation::multiply: return g * in[1 - side];
    case Operation::divide: return side == 0 ? g / in[1] : -(g * y / in[1]);
    case Operation::prelu:
      return side == 0 ? select(in[0] > 0.0, g, g * in[1]) : g * min(in[0], 0.0);
    case Operation::pow:
      return side == 0 ? g * in[1] * binary(Operation::pow, in[0], in[1] - 1.0) : g * y * log(in[0]);
    default: return {};
  }
  // clang-format on
}

Expr product_gradient(const MatMul& op, const Exprs& in, size_t side, Expr g) {
  Builder& builder = g.builder();
  if (side == 2) return g;
  if (side == 0) {
    return op.transpose_a ? builder.emit(MatMul{op.transpose_b, true}, {in[1], g})
                          : builder.emit(MatMul{false, !op.transpose_b}, {g, in[1]});
  }
  return op.transpose_b ? builder.emit(MatMul{true, op.transpose_a}, {g, in[0]})
                        : builder.emit(MatMul{!op.transpose_a, false}, {in[0], g});
}

Expr reduce_gradient(const Reduce& op, Expr x, Expr g) {
  if (op.reduction != Reduction::sum && op.reduction != Reduction::mean) return {};
  const Expr spread = broadcast(op.keep_axes ? g : unsqueeze(g, op.axes), shape_of(x));
  double count = 1;
  for (const int64_t axis : op.axes) count *= static_cast<double>(x.known_dim(axis));
  return op.reduction == Reduction::sum ? spread : spread / count;
}

Expr operand_gradient(const Op& op, const Exprs& in, size_t side, Expr y, Expr g) {
  const Expr x = in[side];
  if (const auto* map = op.as<Unary>()) return unary_gradient(map->function, x, y, g);
  if (const auto* pair = op.as<Binary>()) return binary_gradient(pair->operation, in, side, y, g);
  if (const auto* product = op.as<MatMul>()) return product_gradient(*product, in, side, g);
  if (const auto* sum = op.as<Reduce>()) return reduce_gradient(*sum, x, g);
  if (op.as<MultiplyAdd>() != nullptr) return side == 2 ? g : g * in[1 - side];
  if (op.as<Select>() != nullptr) return side == 0 ? select(in[2], g, 0.0) : select(in[2], 0.0, g);
  if (op.as<Convert>() != nullptr) return g.builder().declare(g, x.dtype());
  if (op.as<Broadcast>() != nullptr) return g;
  if (op.as<Reshape>() != nullptr || op.as<Regroup>() != nullptr) return reshape(g, {shape_of(x)});
  if (const auto* reordering = op.as<Transpose>()) {
    const Dims order = normalize_axes(reordering->order, x.rank());
    Dims inverse(order.size());
    for (int axis = 0; axis < x.rank(); ++axis) inverse[order[axis]] = axis;
    return transpose(g, inverse);
  }
  return {};
}

}  // namespace

Exprs gradients(Expr y, const Exprs& variables, const Builder::Mark& start) {
  Builder& builder = y.builder();
  // A copy, since the graph grows below.
  const std::vector<Node> nodes(builder.graph().nodes.begin() + static_cast<int64_t>(start.nodes),
                                builder.graph().nodes.end());
  std::set<ValueId> varying;
  for (const Expr& x : variables) varying.insert(x.id());
  for (const Node& node : nodes) {
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return varying.contains(id); }))
      continue;
    for (const ValueId id : node.outputs) {
      if (is_float(Expr(builder, id).dtype())) varying.insert(id);
    }
  }

  const auto filled_like = [](Expr x, double value) {
    require(is_float(x.dtype()) && !x.type().is_list(), "{} has no gradient", x.type());
    return broadcast(literal_like(x, value), shape_of(x));
  };
  std::map<ValueId, Expr> totals{{y.id(), filled_like(y, 1)}};
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const auto reached =
        std::ranges::find_if(node->outputs, [&](ValueId id) { return totals.contains(id); });
    if (reached == node->outputs.end()) continue;
    Exprs in;
    for (const ValueId id : node->inputs) in.emplace_back(builder, id);
    for (size_t side = 0; side < in.size(); ++side) {
      if (!varying.contains(in[side].id())) continue;
      const Expr part =
          operand_gradient(*node->op, in, side, {builder, *reached}, totals[*reached]);
      if (!part) unsupported("{} has no gradient rule", builder.graph().places.at(node->place));
      Expr& total = totals[in[side].id()];
      total = total ? total + summed_like(part, in[side]) : summed_like(part, in[side]);
    }
  }
  Exprs results;
  for (const Expr& x : variables) {
    results.push_back(totals.contains(x.id()) ? totals[x.id()] : filled_like(x, 0));
  }
  return results;
}

}  // namespace assay
