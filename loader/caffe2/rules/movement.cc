// Operators that make tensors, or copy elements to other places.
#include <algorithm>

#include "kernels/host/random.h"
#include "loader/caffe2/fills.h"
#include "loader/caffe2/rules.h"
#include "lower/pieces.h"

namespace assay::caffe2 {
namespace {

/// Without `axis`, Concat and Split work on the channels.
int64_t joint_axis(BlobNode& node) { return node.integer("axis", has_channels_last(node) ? 3 : 1); }

/// The second result is the length of each part.
Exprs concat_rule(BlobNode& node) {
  const int64_t axis = joint_axis(node);
  Exprs parts = node.inputs();
  const bool adds_axis = node.flag("add_axis", false);
  std::vector<Operand> lengths;
  for (Expr& part : parts) {
    if (adds_axis) part = unsqueeze(part, {axis});
    lengths.emplace_back(size_of(part, axis));
  }
  return {concat(parts, axis), convert(sizes(node.builder(), lengths), DType::i32)};
}

Exprs split_rule(BlobNode& node) {
  const Expr x = node.input(0);
  const int64_t axis = joint_axis(node);
  const Dims lengths =
      node.input_count() > 1 ? node.input(1).constant().ints() : node.integers("split");
  if (node.flag("add_axis", false)) return unstack(x, axis, node.output_count());
  return lengths.empty() ? split_evenly(x, axis, node.output_count())
                         : split_by_lengths(x, axis, lengths);
}

/// A size of 0 is the input's own. The second result is the old shape.
Exprs reshape_rule(BlobNode& node) {
  const Expr x = node.input(0);
  const Dims given =
      node.input_count() > 1 ? node.input(1).constant().ints() : node.integers("shape");
  std::vector<Operand> shape;
  for (const Dim size : given) {
    shape.push_back(size == 0 ? Operand(size_of(x, std::ssize(shape))) : number(size));
  }
  return {reshape(x, shape), shape_of(x)};
}

Expr flatten(BlobNode& node) {
  const Expr x = node.input(0);
  const auto axis = static_cast<int>(node.integer("axis", 1));
  return merge_axes(merge_axes(x, axis, x.rank()), 0, axis);
}

Expr transpose_rule(BlobNode& node) {
  Dims order = node.integers("axes");
  if (order.empty()) {
    order = axis_range(0, node.input(0).rank());
    std::ranges::reverse(order);
  }
  return transpose(node.input(0), order);
}

/// A bound of -1 is the end of the axis.
Expr slice_rule(BlobNode& node) {
  Expr x = node.input(0);
  const bool has_inputs = node.input_count() > 1;
  const Dims starts = has_inputs ? node.input(1).constant().ints() : node.integers("starts");
  const Dims ends = has_inputs ? node.input(2).constant().ints() : node.integers("ends");
  require(starts.size() == ends.size(), "it has {} starts and {} ends", starts.size(), ends.size());
  const auto bound = [](Dim at) { return at == -1 ? kToTheEnd : number(at < 0 ? at + 1 : at); };
  for (int axis = 0; axis < std::ssize(starts); ++axis) {
    if (starts[axis] == 0 && ends[axis] == -1) continue;
    x = slice(x, axis, bound(starts[axis]), bound(ends[axis]));
  }
  return x;
}

Expr tile_rule(BlobNode& node) {
  const auto setting = [&](int i, std::string_view name, int64_t otherwise) {
    const int64_t argument = node.integer(name, otherwise);
    if (i >= node.input_count()) return argument;
    return reshape(node.input(i), {}).constant().int_at(0);
  };
  return repeat_along(node.input(0), setting(2, "axis", 0), setting(1, "tiles", 1));
}

Expr constant_fill(BlobNode& node) {
  if (node.input_count() > 1) unsupported("its value is an input");
  Builder& builder = node.builder();
  Expr shape = integers(builder, node.integers("shape"));
  if (const Expr x = node.optional_input(0)) {
    shape = sizes(builder, {node.flag("input_as_shape", false) ? x : shape_of(x),
                            integers(builder, node.integers("extra_shape"))});
  }
  return broadcast(builder.constant(fill_value(node)), shape);
}

Exprs dropout(BlobNode& node) {
  if (node.real("ratio", 0.5) != 0 && !node.flag("is_test", false)) unsupported("it is training");
  const Expr x = node.input(0);
  if (node.output_count() == 1) return {x};
  return {x, node.emit(Unspecified{}, {broadcast(node.scalar(DType::boolean, 1), shape_of(x))})};
}

}  // namespace

void add_movement_rules(Rules& rules) {
  for (const char* op : {"Alias", "Copy", "CopyCPUToGPU", "CopyGPUToCPU", "CopyFromCPUInput",
                         "EnsureCPUOutput", "StopGradient"}) {
    rules.add(op, [](BlobNode& node) { return node.input(0); });
  }
  for (const auto& [op, dtype] : given_fills()) {
    rules.add(op, [](BlobNode& node) { return node.builder().constant(given_tensor(node)); });
  }
  rules.add("BatchGather", [](BlobNode& node) { return gather(node.input(0), node.input(1), 1); });
  rules.add("ChannelShuffle", [](BlobNode& node) {
    node.ignore({"kernel"});
    return shuffle_channels(node.input(0), channel_axis(node), node.integer("group", 1));
  });
  rules.add("Concat", concat_rule);
  rules.add("ConstantFill", constant_fill);
  rules.add("Dropout", dropout);
  rules.add("ExpandDims",
            [](BlobNode& node) { return unsqueeze(node.input(0), node.integers("dims")); });
  rules.add("Flatten", flatten);
  rules.add("FlattenToVec",
            [](BlobNode& node) { return merge_axes(node.input(0), 0, node.input(0).rank()); });
  rules.add("Gather", [](BlobNode& node) {
    return gather(node.input(0), node.input(1), node.integer("axis", 0));
  });
  rules.add("NCHW2NHWC", [](BlobNode& node) { return move_axis(node.input(0), 1, -1); });
  rules.add("NHWC2NCHW", [](BlobNode& node) { return move_axis(node.input(0), -1, 1); });
  rules.add("Reshape", reshape_rule);
  rules.add("Shape", [](BlobNode& node) { return shape_of(node.input(0)); });
  rules.add("Slice", slice_rule);
  rules.add("Split", split_rule);
  rules.add("Squeeze",
            [](BlobNode& node) { return squeeze(node.input(0), node.integers("dims")); });
  rules.add("Tile", tile_rule);
  rules.add("Transpose", transpose_rule);
}

}  // namespace assay::caffe2
