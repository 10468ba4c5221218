// Operators that read sizes, or move elements by rules that do not depend on their values.
#include <algorithm>

#include "loader/graphdef/rules.h"
#include "lower/indexing.h"
#include "lower/layout.h"
#include "lower/pieces.h"

namespace assay::graphdef {
namespace {

Expr zero_of(Expr x) { return x.builder().constant(Tensor::zeros(x.dtype(), {})); }

Exprs shapes(TfNode& node) {
  Exprs results = node.inputs();
  std::ranges::transform(results, results.begin(), shape_of);
  return results;
}

Exprs split_v(TfNode& node) {
  node.ignore({"num_split"});
  const Expr x = node.keeping_rank();
  const Dims lengths = node.constant_integers(1);
  require(std::ssize(lengths) == node.output_count(), "it has {} lengths for {} outputs",
          lengths.size(), node.output_count());
  return split_by_lengths(x, node.constant_integer(2), lengths);
}

Expr strided_slice_rule(TfNode& node) {
  const auto mask = [&](const char* name) { return static_cast<uint32_t>(node.integer(name, 0)); };
  const SliceMasks masks{mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"),
                         mask("new_axis_mask"), mask("shrink_axis_mask")};
  if ((masks.new_axis | masks.shrink) == 0) node.keeping_rank();
  return strided_slice(node.input(0), node.input(1), node.input(2), node.constant_integers(3),
                       masks);
}

Expr pad_rule(TfNode& node) {
  const Expr x = node.keeping_rank();
  return pad_by_pairs(x, node.input(1), node.input_count() > 2 ? node.input(2) : zero_of(x));
}

Expr mirror_pad(TfNode& node) {
  const Expr x = node.keeping_rank();
  return pad_by_pairs(x, node.input(1), zero_of(x),
                      node.choice<Border>("mode", {{"REFLECT", Border::reflect},
                                                   {"SYMMETRIC", Border::symmetric}}));
}

Expr transpose_rule(TfNode& node) {
  node.keeping_rank();
  const Dims order = node.constant_integers(1);
  return transpose(node.input(0), normalize_axes(order, static_cast<int>(order.size())));
}

Expr roll(TfNode& node) {
  Expr x = node.input(0);
  node.promise(0, x.shape());
  const Dims axes = node.constant_integers(2);
  const Expr shifts = reshape(convert(node.input(1), DType::i64), {1.0 * std::ssize(axes)});
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Expr size = size_of(x, axes[i]);
    x = gather(x, (iota(size) - pick(shifts, 0, i)) % max(size, 1.0), axes[i]);
  }
  return x;
}

Expr lin_space(TfNode& node) {
  const Expr start = reshape(node.input(0), {});
  const Expr stop = reshape(node.input(1), {});
  const Expr last = convert(node.input(2), DType::i64) - 1.0;
  const Expr positions = iota(node.input(2));
  const Expr step = (stop - start) / convert(max(last, 1.0), start.dtype());
  return select(equal(positions, last) & (last > 0.0), stop,
                multiply_add(convert(positions, start.dtype()), step, start));
}

/// The older forms of these operators have square blocks.
Dims blocks_of(TfNode& node) {
  if (node.input_count() == 3) return node.constant_integers(1);
  return Dims(2, node.integer("block_size"));  // NOLINT(*-return-braced-init-list)
}

TfRule by_blocks(Expr (*rearrange)(Expr, int64_t)) {
  return [rearrange](TfNode& node) {
    node.promise(0, Shape::of_rank(4));
    const int64_t block = node.integer("block_size");
    if (node.has_channels_last()) return rearrange(node.input(0), block);
    return move_axis(rearrange(move_axis(node.input(0), 1, 3), block), 3, 1);
  };
}

void add_shape_rules(Rules& rules) {
  rules.add("Shape ShapeN", shapes);
  rules.add("Size",
            [](TfNode& node) { return reduce(Reduction::product, shape_of(node.input(0)), {0}); });
  rules.add("Rank", [](TfNode& node) { return reshape(size_of(shape_of(node.input(0)), 0), {}); });
  rules.add("Reshape", [](TfNode& node) { return reshape(node.input(0), {node.input(1)}); });
  rules.add("Squeeze", [](TfNode& node) {
    const Expr x = node.input(0);
    return squeeze_listed(x, node.integers("squeeze_dims", Dims()), x.rank());
  });
  rules.add("ExpandDims", [](TfNode& node) {
    const Expr x = node.input(0);
    node.promise(0, Shape::of_rank(x.rank() + 1));
    return unsqueeze(x, {node.constant_integer(1)});
  });
  rules.add("BroadcastArgs", [](TfNode& node) {
    node.promise(0, Shape::of_rank(1));
    return broadcast_shapes(node.input(0), node.input(1));
  });
}

void add_filling_rules(Rules& rules) {
  rules.add("BroadcastTo",
            [](TfNode& node) { return broadcast_exactly(node.input(0), node.input(1)); });
  rules.add("Fill", [](TfNode& node) {
    return broadcast_exactly(reshape(node.input(1), {}), node.input(0));
  });
  rules.add("ZerosLike",
            [](TfNode& node) { return zeros_like(node.input(0), shape_of(node.input(0))); });
  rules.add("OnesLike", [](TfNode& node) {
    return broadcast(literal_like(node.input(0), 1), shape_of(node.input(0)));
  });
  rules.add("Range", [](TfNode& node) {
    return accumulated_range(node.input(0), node.input(1), node.input(2));
  });
  rules.add("LinSpace", lin_space);
  rules.add("Tile", [](TfNode& node) { return tile(node.keeping_rank(), node.input(1)); });
}

void add_piece_rules(Rules& rules) {
  rules.add("Pack", [](TfNode& node) { return stack(node.inputs(), node.integer("axis", 0)); });
  rules.add("Unpack", [](TfNode& node) {
    node.ignore({"num"});
    return unstack(node.input(0), node.integer("axis", 0), node.output_count());
  });
  rules.add("Concat", [](TfNode& node) {
    node.keeping_rank(1);
    return concat(node.inputs(1), node.constant_integer(0));
  });
  rules.add("ConcatV2", [](TfNode& node) {
    node.keeping_rank();
    return concat(node.inputs(0, 1), node.constant_integer(node.input_count() - 1));
  });
  rules.add("ParallelConcat", [](TfNode& node) {
    node.ignore({"shape"});
    return concat(node.inputs(), 0);
  });
  rules.add("Split", [](TfNode& node) {
    node.ignore({"num_split"});
    const Expr x = node.keeping_rank(1);
    return split_evenly(x, node.constant_integer(0), node.output_count());
  });
  rules.add("SplitV", split_v);
  rules.add("Slice", [](TfNode& node) {
    return slice_by_lengths(node.keeping_rank(), node.input(1), node.input(2));
  });
  rules.add("StridedSlice", strided_slice_rule);
}

}  // namespace

void add_movement_rules(Rules& rules) {
  add_shape_rules(rules);
  add_filling_rules(rules);
  add_piece_rules(rules);
  rules.add("MirrorPad", mirror_pad);
  rules.add("Pad PadV2", pad_rule);
  rules.add("Roll", roll);
  rules.add("Transpose", transpose_rule);
  rules.add("ReverseV2", [](TfNode& node) {
    node.promise(0, node.input(0).shape());
    return reverse(node.input(0), node.constant_integers(1));
  });
  rules.add("ReverseSequence", [](TfNode& node) {
    return reverse_sequences(node.input(0), node.input(1), node.integer("batch_dim", 0),
                             node.integer("seq_dim"));
  });
  rules.add("SpaceToBatch SpaceToBatchND", [](TfNode& node) {
    const Expr x = node.keeping_rank();
    return space_to_batch(x, blocks_of(node), node.inputs().back(), zero_of(x));
  });
  rules.add("BatchToSpace BatchToSpaceND", [](TfNode& node) {
    const Expr x = node.keeping_rank();
    return batch_to_space(x, blocks_of(node), node.inputs().back());
  });
  rules.add("DepthToSpace", by_blocks(depth_to_space));
  rules.add("SpaceToDepth", by_blocks(space_to_depth));
}

}  // namespace assay::graphdef
