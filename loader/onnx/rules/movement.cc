// Operators that copy elements to other places.
#include "kernels/movement/movement.h"

#include <algorithm>

#include "loader/onnx/rules/common.h"
#include "lower/pieces.h"

namespace assay::onnx {
namespace {

/// For operators that keep the rank, and whose sizes may arrive at run time.
void promise_same_rank(OnnxNode& node) {
  const Expr x = node.input(0);
  for (int i = 0; i < node.output_count(); ++i)
    node.promise(i, {x.dtype(), Shape::of_rank(x.rank())});
}

Expr transpose_rule(OnnxNode& node) {
  const Expr x = node.input(0);
  if (node.has("perm")) return transpose(x, node.integers("perm"));
  Dims order = axis_range(0, x.rank());
  std::reverse(order.begin(), order.end());
  return transpose(x, order);
}

Expr slice_rule(OnnxNode& node) {
  Builder& builder = node.builder();
  const Expr x = node.input(0);
  if (x.shape().has_rank()) promise_same_rank(node);
  const bool has_attributes = node.opset() < 10;
  const Expr starts = has_attributes ? integers(builder, node.integers("starts")) : node.input(1);
  const Expr ends = has_attributes ? integers(builder, node.integers("ends")) : node.input(2);
  std::optional<Dims> axes = read_axes(node, 3);
  if (!axes)
    axes = axis_range(0, static_cast<int>(std::min<Dim>(starts.known_dim(0), kMaxRank + 1)));
  const Expr steps = node.has_input(4) ? node.input(4) : integers(builder, Dims(axes->size(), 1));
  return builder.emit(Slice{*axes}, {x, starts, ends, steps});
}

Exprs split(OnnxNode& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const int count = node.output_count();
  require(count > 0 && node.integer("num_outputs", count) == count, "it has {} outputs", count);
  Expr lengths = node.optional_input(1);
  if (node.has("split")) lengths = integers(node.builder(), node.integers("split"));
  const Expr total = size_of(x, axis);
  if (lengths && lengths.is_constant() && lengths.constant().size() == 0) lengths = {};
  if (lengths && lengths.is_constant()) {
    Dim sum = 0;
    for (const Dim length : lengths.constant().ints()) {
      require(length >= 0, "a part has the length {}", length);
      sum = add_dims(sum, length);
    }
    require(lengths.constant().size() == count && may_equal(sum, x.dim(axis)),
            "the lengths {} do not split axis {} of {} into {}",
            list_text(lengths.constant().ints()), axis, x.type(), count);
  }
  // Without lengths, the parts are equal but for a shorter last one.
  const Expr equal_length = (total + (count - 1)) / count;
  Exprs parts;
  Expr start = integers(node.builder(), {0});
  for (int i = 0; i < count; ++i) {
    const Expr end = start + (lengths ? convert(pick(lengths, 0, i), DType::i64) : equal_length);
    parts.push_back(slice(x, axis, start, end));
    start = end;
  }
  return parts;
}

Expr pad_rule(OnnxNode& node) {
  promise_same_rank(node);
  Builder& builder = node.builder();
  const Expr x = node.input(0);
  const auto border = node.choice<Border>("mode", {{"constant", Border::constant},
                                                   {"edge", Border::edge},
                                                   {"reflect", Border::reflect},
                                                   {"wrap", Border::wrap}});
  const Pad op{read_axes(node, 3).value_or(axis_range(0, x.rank())), border};
  if (node.opset() < 11) {
    const Expr fill = builder.constant(Tensor::scalar(x.dtype(), node.real("value", 0)));
    return builder.emit(op, {x, fill, integers(builder, node.integers("pads"))});
  }
  Expr fill = node.optional_input(2);
  if (!fill || fill.shape() == Shape{0}) fill = builder.constant(Tensor::zeros(x.dtype(), {}));
  return builder.emit(op, {x, fill, node.input(1)});
}

Expr tile_rule(OnnxNode& node) {
  promise_same_rank(node);
  const Expr x = node.input(0);
  const Expr repeats = node.input(1);
  require(may_equal(repeats.shape(), {x.rank()}), "{} repeats do not suit {}", repeats.type(),
          x.type());
  return tile(x, repeats);
}

double block_size(OnnxNode& node) {
  node.promise(0, {node.input(0).dtype(), Shape::of_rank(4)});
  const int64_t block = node.integer("blocksize");
  require(block > 0 && block < 1 << 16, "the block size is {}", block);
  require(node.input(0).rank() == 4, "{} is not an image", node.input(0).type());
  return static_cast<double>(block);
}

Expr depth_to_space(OnnxNode& node) {
  const double block = block_size(node);
  const Expr x = node.input(0);
  const Expr depth = size_of(x, 1) / (block * block);
  const Expr cells = node.choice<bool>("mode", {{"DCR", true}, {"CRD", false}})
                         ? transpose(split_axis(x, 1, {block, block, depth}), {0, 3, 4, 1, 5, 2})
                         : transpose(split_axis(x, 1, {depth, block, block}), {0, 1, 4, 2, 5, 3});
  return merge_axes(merge_axes(cells, 4, 6), 2, 4);
}

Expr space_to_depth(OnnxNode& node) {
  const double block = block_size(node);
  const Expr x = node.input(0);
  const Expr cells = reshape(x, {size_of(x, 0), size_of(x, 1), size_of(x, 2) / block, block,
                                 size_of(x, 3) / block, block});
  return merge_axes(transpose(cells, {0, 3, 5, 1, 2, 4}), 1, 4);
}

}  // namespace

void add_movement_rules(Rules& rules) {
  rules.add("Concat", [](OnnxNode& node) {
    return concat(node.inputs(), node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis"));
  });
  rules.add("DepthToSpace", depth_to_space);
  rules.add("Expand", [](OnnxNode& node) { return broadcast(node.input(0), node.input(1)); });
  rules.add("Gather", [](OnnxNode& node) {
    return gather(node.input(0), node.input(1), node.integer("axis", 0));
  });
  rules.add("Pad", pad_rule);
  rules.add("Slice", slice_rule);
  rules.add("SpaceToDepth", space_to_depth);
  rules.add("Split", split);
  rules.add("Tile", tile_rule);
  rules.add("Transpose", transpose_rule);
}

}  // namespace assay::onnx
