// Layers that copy elements to other places.
#include <algorithm>

#include "loader/caffe/rules.h"
#include "lower/pieces.h"

namespace assay::caffe {
namespace {

Expr reshape_rule(BlobNode& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const int64_t count = node.integer("num_axes", -1);
  const int64_t first = axis < 0 ? x.rank() + axis + 1 : axis;
  const int64_t last = count == -1 ? x.rank() : first + count;
  require(0 <= first && first <= last && last <= x.rank(), "{} has no axes {} to {}", x.type(),
          first, last);
  std::vector<Operand> shape;
  for (int i = 0; i < first; ++i) shape.emplace_back(size_of(x, i));
  for (const Dim size : node.integers("shape.dim")) {
    shape.push_back(size == 0 ? Operand(size_of(x, std::ssize(shape))) : number(size));
  }
  for (int64_t i = last; i < x.rank(); ++i) shape.emplace_back(size_of(x, i));
  return reshape(x, shape);
}

/// The axes that are not listed follow in order.
Expr permute(BlobNode& node) {
  const Expr x = node.input(0);
  Dims order = node.integers("order");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  return transpose(x, order);
}

Exprs slice_rule(BlobNode& node) {
  const int64_t axis = node.integer("slice_dim", node.integer("axis", 1));
  const Dims points = node.integers("slice_point");
  if (points.empty()) return split_evenly(node.input(0), axis, node.output_count());
  require(std::ssize(points) + 1 == node.output_count(), "it has {} of slice_point for {} outputs",
          points.size(), node.output_count());
  Dims lengths;
  Dim start = 0;
  for (const Dim point : points) {
    require(point > start, "the slice points {} do not rise", list_text(points));
    lengths.push_back(point - std::exchange(start, point));
  }
  lengths.push_back(-1);
  return split_by_lengths(node.input(0), axis, lengths);
}

/// To the sizes of the second input, from `axis` on.
Expr crop(BlobNode& node) {
  Expr x = node.input(0);
  const Expr model = node.input(1);
  const Dims axes = axes_from(x, node.integer("axis", 2));
  Dims offsets = node.integers("offset");
  if (offsets.size() <= 1) offsets = Dims(axes.size(), offsets.empty() ? 0 : offsets[0]);
  require(offsets.size() == axes.size(), "it has {} offsets for {} axes", offsets.size(),
          axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = model.known_dim(axes[i]);
    require(offsets[i] >= 0 && offsets[i] <= x.known_dim(axes[i]) - size,
            "cannot crop {} to {} from {}", node.input(0).type(), model.type(), list_text(offsets));
    x = slice(x, axes[i], number(offsets[i]), number(offsets[i] + size));
  }
  return x;
}

}  // namespace

void add_movement_rules(Rules& rules) {
  rules.add("BatchReindex", [](BlobNode& node) {
    return gather(node.input(0), convert(node.input(1), DType::i64));
  });
  rules.add("Concat", [](BlobNode& node) {
    return concat(node.inputs(), node.integer("concat_dim", node.integer("axis", 1)));
  });
  rules.add("Crop", crop);
  for (const char* type : {"Dropout", "Silence", "Split"}) {
    rules.add(type, [](BlobNode& node) { return Exprs(node.output_count(), node.input(0)); });
  }
  rules.add("Flatten", [](BlobNode& node) {
    const Expr x = node.input(0);
    return merge_axes(x, normalize_axis(node.integer("axis", 1), x.rank()),
                      normalize_axis(node.integer("end_axis", -1), x.rank()) + 1);
  });
  rules.add("Permute", permute);
  rules.add("Reshape", reshape_rule);
  rules.add("ShuffleChannel", [](BlobNode& node) {
    return shuffle_channels(node.input(0), 1, node.integer("group", 1));
  });
  rules.add("Slice", slice_rule);
  rules.add("Tile", [](BlobNode& node) {
    return repeat_along(node.input(0), node.integer("axis", 1), node.integer("tiles"));
  });
}

}  // namespace assay::caffe
