// Pooling over windows, and over whole images.
#include "kernels/reduction/pool.h"
#include "loader/onnx/rules/common.h"

namespace assay::onnx {

Windows pool_windows(OnnxNode& node) {
  Windows windows = read_windows(node, node.integers("kernel_shape"));
  const bool ceil_mode = node.flag("ceil_mode", false);
  for (Window& window : windows) window.ceil_mode = ceil_mode;
  windows.insert(windows.begin(), 2, Window());  // the batch and the channels
  return windows;
}

namespace {

/// Row-major positions in `x`, with the spatial axes counted first to last instead.
Expr column_major(Expr positions, Expr x) {
  Expr rest = positions;
  Expr result = literal_like(positions, 0);
  Expr image = literal_like(positions, 1);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const Expr size = size_of(x, axis);
    result = result * size + rest % size;
    rest = rest / size;
    image = image * size;
  }
  return rest * image + result;
}

Exprs max_pool(OnnxNode& node) {
  node.promise(1, {DType::i64});
  const Expr x = node.input(0);
  const bool is_column_major = node.flag("storage_order", false);
  const Pool op{Pooling::max, pool_windows(node), false, node.wants_output(1)};
  Exprs results = node.builder().emit_all(make_op(op), {x});
  if (op.with_positions && is_column_major) results[1] = column_major(results[1], x);
  return results;
}

Expr average_pool(OnnxNode& node) {
  const Pool op{Pooling::average, pool_windows(node), node.flag("count_include_pad", false)};
  return node.builder().emit(op, {node.input(0)});
}

/// The p-th root of `sum` of the p-th powers of the magnitudes.
Expr p_norm(OnnxNode& node, const std::function<Expr(Expr)>& sum) {
  const auto p = static_cast<double>(node.integer("p", 2));
  const Expr powers = binary(Operation::pow, abs(node.input(0)), p);
  return binary(Operation::pow, sum(powers), 1 / p);
}

Expr over_image(Reduction reduction, Expr x) {
  return reduce(reduction, x, axis_range(2, x.rank()), true);
}

}  // namespace

void add_pooling_rules(Rules& rules) {
  rules.add("AveragePool", average_pool);
  rules.add("MaxPool", max_pool);
  rules.add("LpPool", [](OnnxNode& node) {
    const Pool op{Pooling::sum, pool_windows(node)};
    return p_norm(node, [&](Expr x) { return node.builder().emit(op, {x}); });
  });
  rules.add("GlobalAveragePool",
            [](OnnxNode& node) { return over_image(Reduction::mean, node.input(0)); });
  rules.add("GlobalMaxPool",
            [](OnnxNode& node) { return over_image(Reduction::max, node.input(0)); });
  rules.add("GlobalLpPool", [](OnnxNode& node) {
    return p_norm(node, [](Expr x) { return over_image(Reduction::sum, x); });
  });
}

}  // namespace assay::onnx
