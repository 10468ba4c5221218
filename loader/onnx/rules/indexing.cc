// Operators that choose, place or rank elements by index.
#include "lower/indexing.h"

#include "loader/onnx/rules/common.h"

namespace assay::onnx {
namespace {

void promise_like_input(OnnxNode& node) { node.promise(0, node.input(0).type()); }

Combine read_combine(OnnxNode& node) {
  return node.choice<Combine>("reduction", {{"none", std::nullopt},
                                            {"add", Reduction::sum},
                                            {"mul", Reduction::product},
                                            {"max", Reduction::max},
                                            {"min", Reduction::min}});
}

Expr scatter_elements(OnnxNode& node) {
  return scatter_along(node.input(0), node.input(1), node.input(2), node.integer("axis", 0),
                       read_combine(node));
}

Expr gather_nd_rule(OnnxNode& node) {
  const int64_t batch_axes = node.integer("batch_dims", 0);
  require(batch_axes >= 0 && batch_axes < kMaxRank, "batch_dims is {}", batch_axes);
  return gather_nd(node.input(0), node.input(1), static_cast<int>(batch_axes));
}

Expr tensor_scatter(OnnxNode& node) {
  promise_like_input(node);
  const Expr cache = node.input(0);
  const Expr update = node.input(1);
  const int axis = normalize_axis(node.integer("axis", -2), cache.rank());
  require(axis > 0, "the sequence cannot run along the batch axis");
  Expr steps = iota(size_of(update, axis));
  if (node.has_input(2)) steps = along_axis(node.input(2), 0, axis + 1) + steps;
  if (node.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    steps = steps % size_of(cache, axis);
  }
  steps = broadcast(steps, slice(shape_of(update), 0, 0.0, axis + 1));
  return scatter_nd(cache, unsqueeze(steps, {-1}), update, {}, axis);
}

Expr compress_rule(OnnxNode& node) {
  const Expr x = node.input(0);
  if (node.has("axis")) return compress(x, node.input(1), node.integer("axis"));
  return compress(reshape(x, {-1.0}), node.input(1), 0);
}

Exprs unique_rule(OnnxNode& node) {
  for (int i = 1; i < 4; ++i) node.promise(i, {DType::i64, Shape::of_rank(1)});
  const Expr x = node.has("axis") ? node.input(0) : reshape(node.input(0), {-1.0});
  return unique(x, node.integer("axis", 0), node.flag("sorted", true));
}

Exprs top_k_rule(OnnxNode& node) {
  const Expr k = node.opset() < 10 ? integers(node.builder(), {node.integer("k")}) : node.input(1);
  return top_k(node.input(0), k,
               {.axis = node.integer("axis", -1),
                .largest = node.flag("largest", true),
                .any_order = !node.flag("sorted", true)});
}

Expr arg_rule(OnnxNode& node, bool largest) {
  node.promise(0, {DType::i64});
  const ArgReduce op{node.integer("axis", 0), largest, node.flag("select_last_index", false)};
  return arg_reduce(node.input(0), op, node.flag("keepdims", true));
}

Expr hardmax_along(Expr x, int64_t axis) {
  if (x.dim(axis) == 0) return x;
  // The position in a row that holds a NaN is undefined, so it may lie anywhere. Such a row is
  // filled with its maximum, which is undefined too.
  const Expr at = clamp(arg_reduce(x, {.axis = axis}, true), 0.0, size_of(x, axis) - 1);
  const Expr largest = reduce(Reduction::max, gather_along(x, at, axis), {axis}, true);
  const Expr is_number = equal(largest, largest);
  return scatter_along(broadcast(select(is_number, 0.0, largest), shape_of(x)), at,
                       select(is_number, 1.0, largest), axis);
}

Expr hardmax(OnnxNode& node) {
  const Expr x = node.input(0);
  if (node.opset() >= 13) return hardmax_along(x, node.integer("axis", -1));
  const int axis = normalize_axis(node.integer("axis", 1), x.rank());
  return reshape(hardmax_along(merge_axes(x, axis, x.rank()), axis), {shape_of(x)});
}

Expr cumulative_rule(OnnxNode& node, bool is_product) {
  promise_like_input(node);
  const Dims axis = node.constant_integers(1);
  require(axis.size() == 1, "the axis must be one number, not {}", node.input(1).type());
  return cumulative(node.input(0), {axis[0], is_product, node.flag("exclusive", false),
                                    node.flag("reverse", false)});
}

Expr one_hot_rule(OnnxNode& node) {
  const Expr values = node.input(2);
  node.promise(0, {values.dtype()});
  require(may_equal(values.shape(), {2}), "the values must be a pair, not {}", values.type());
  const Expr depth = reshape(convert(node.input(1), DType::i64), {});
  Expr indices = convert(node.input(0), DType::i64);
  if (node.opset() >= 11) indices = select(indices < 0.0, indices + depth, indices);
  return select(one_hot(indices, depth, node.integer("axis", -1)), pick(values, 0, 1),
                pick(values, 0, 0));
}

Expr eye_like(OnnxNode& node) {
  const Expr x = node.input(0);
  const DType dtype = node.dtype("dtype", x.dtype());
  node.promise(0, {dtype, Shape::of_rank(2)});
  require(x.rank() == 2, "{} is not a matrix", x.type());
  const Expr diagonal = integers(node.builder(), {node.integer("k", 0)});
  return convert(equal(positions_along(x, 0) + diagonal, positions_along(x, 1)), dtype);
}

Expr trilu(OnnxNode& node) {
  const Operand diagonal = node.has_input(1) ? Operand(node.input(1)) : Operand(0.0);
  return triangle(node.input(0), diagonal, node.flag("upper", true));
}

Expr reverse_sequence(OnnxNode& node) {
  promise_like_input(node);
  return reverse_sequences(node.input(0), node.input(1), node.integer("batch_axis", 1),
                           node.integer("time_axis", 0));
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules.add("ArgMax", [](OnnxNode& node) { return arg_rule(node, true); });
  rules.add("ArgMin", [](OnnxNode& node) { return arg_rule(node, false); });
  rules.add("Compress", compress_rule);
  rules.add("CumProd", [](OnnxNode& node) { return cumulative_rule(node, true); });
  rules.add("CumSum", [](OnnxNode& node) { return cumulative_rule(node, false); });
  rules.add("EyeLike", eye_like);
  rules.add("GatherElements", [](OnnxNode& node) {
    return gather_along(node.input(0), node.input(1), node.integer("axis", 0));
  });
  rules.add("GatherND", gather_nd_rule);
  rules.add("Hardmax", hardmax);
  rules.add("NonZero", [](OnnxNode& node) { return non_zero(node.input(0)); });
  rules.add("OneHot", one_hot_rule);
  rules.add("ReverseSequence", reverse_sequence);
  rules.add("Scatter", scatter_elements);
  rules.add("ScatterElements", scatter_elements);
  rules.add("ScatterND", [](OnnxNode& node) {
    return scatter_nd(node.input(0), node.input(1), node.input(2), read_combine(node));
  });
  rules.add("TensorScatter", tensor_scatter);
  rules.add("TopK", top_k_rule);
  rules.add("Trilu", trilu);
  rules.add("Unique", unique_rule);
}

}  // namespace assay::onnx
