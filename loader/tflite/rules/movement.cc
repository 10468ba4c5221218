// Operators that read sizes, or move elements by rules that do not depend on their values.
#include "loader/tflite/rules.h"
#include "lower/indexing.h"
#include "lower/layout.h"
#include "lower/pieces.h"

namespace assay::tflite {
namespace {

/// For a rule whose results have the rank of this operand, whatever it waits for.
Expr keeping_rank(LiteNode& node, int operand = 0) {
  const Expr x = node.input(operand);
  for (int i = 0; i < node.output_count() && x.shape().has_rank(); ++i) {
    node.promise(i, Shape::of_rank(x.rank()));
  }
  return x;
}

Expr as_sizes(Expr x) {
  require(is_integer(x.dtype()), "sizes must be integers, not {}", x.type());
  return sizes(x.builder(), {x});
}

/// What stands for 0 in the result.
Expr real_zero(const LiteNode& node) {
  const TensorInfo& result = node.output_info();
  return node.builder().constant(
      result.quantization ? Tensor::from_ints(result.type.dtype, {}, {result.zero_point()})
                          : Tensor::zeros(node.input(0).dtype(), {}));
}

/// A complex tensor has one more axis than the file says.
bool is_complex(const LiteNode& node) {
  return node.input_info(0).kind == TensorInfo::Kind::complex;
}

Expr reshape_rule(LiteNode& node) {
  const Expr given = node.optional_input(1);
  const bool is_given =
      given && given.dtype() == DType::i32 && may_equal(given.shape(), Shape::of_rank(1));
  Dims listed = node.option(reshape_options::kNewShape);
  if (listed == Dims{0}) listed.clear();  // how old converters wrote a scalar
  const Expr shape = is_given ? given : integers(node.builder(), listed);
  return is_complex(node) ? reshape(node.input(0), {shape, 2}) : reshape(node.input(0), {shape});
}

Expr squeeze_rule(LiteNode& node) {
  const Expr x = node.input(0);
  return squeeze_listed(x, node.option(squeeze_options::kSqueezeDims),
                        x.rank() - (is_complex(node) ? 1 : 0));
}

Expr expand_dims(LiteNode& node) {
  const Expr x = node.input(0);
  node.promise(0, Shape::of_rank(x.rank() + 1));
  return unsqueeze(x, {node.constant_integer(1)});
}

Expr pack(LiteNode& node) { return stack(node.inputs(), node.option(pack_options::kAxis)); }

Exprs unpack(LiteNode& node) {
  return unstack(node.input(0), node.option(unpack_options::kAxis), node.output_count());
}

Exprs split(LiteNode& node) {
  const Expr x = keeping_rank(node, 1);
  return split_evenly(x, node.constant_integer(0), node.output_count());
}

Exprs split_v(LiteNode& node) {
  const Expr x = keeping_rank(node);
  const Dims lengths = node.constant_integers(1);
  require(std::ssize(lengths) == node.output_count(), "cannot split {} into {} for {} outputs",
          x.type(), list_text(lengths), node.output_count());
  return split_by_lengths(x, node.constant_integer(2), lengths);
}

Expr slice_rule(LiteNode& node) {
  return slice_by_lengths(keeping_rank(node), node.input(1), node.input(2));
}

Expr strided_slice_rule(LiteNode& node) {
  using namespace strided_slice_options;
  const auto mask = [&](const Option<int32_t>& one) {
    return static_cast<uint32_t>(node.option(one));
  };
  const SliceMasks masks{mask(kBeginMask),   mask(kEndMask),        mask(kEllipsisMask),
                         mask(kNewAxisMask), mask(kShrinkAxisMask), node.option(kOffset)};
  if ((masks.new_axis | masks.shrink) == 0) keeping_rank(node);
  return strided_slice(node.input(0), node.input(1), node.input(2), node.constant_integers(3),
                       masks);
}

Expr pad_rule(LiteNode& node) {
  return pad_by_pairs(keeping_rank(node), node.input(1),
                      node.has_input(2) ? node.input(2) : real_zero(node));
}

Expr mirror_pad(LiteNode& node) {
  const bool repeats_edge = node.option(mirror_pad_options::kMode) != 0;
  return pad_by_pairs(keeping_rank(node), node.input(1), real_zero(node),
                      repeats_edge ? Border::symmetric : Border::reflect);
}

Expr transpose_rule(LiteNode& node) {
  const Expr x = keeping_rank(node);
  return transpose(x, normalize_axes(node.constant_integers(1), x.rank()));
}

Expr reverse_rule(LiteNode& node) {
  const Expr x = keeping_rank(node);
  return reverse(x, node.constant_integers(1));
}

Expr broadcast_to(LiteNode& node) { return broadcast_exactly(node.input(0), node.input(1)); }

Expr broadcast_args(LiteNode& node) {
  node.promise(0, Shape::of_rank(1));
  return broadcast_shapes(node.input(0), node.input(1));
}

Expr fill(LiteNode& node) { return broadcast(reshape(node.input(1), {}), as_sizes(node.input(0))); }

Expr range(LiteNode& node) {
  return accumulated_range(node.input(0), node.input(1), node.input(2));
}

}  // namespace

void add_movement_rules(Rules& rules) {
  const auto add = [&](const char* op, LiteRule rule) {
    rules.add(op, std::move(rule), Serves::quantized);
  };
  rules.add("RESHAPE", reshape_rule, Serves::anything);
  rules.add("SQUEEZE", squeeze_rule, Serves::anything);
  rules.add(
      "CONCATENATION",
      [](LiteNode& node) {
        if (node.activation() != Activation::none && node.output_info().quantization) {
          unsupported("a fused activation is not supported on quantized tensors");
        }
        return node.activate(concat(node.inputs(), node.option(concatenation_options::kAxis)));
      },
      Serves::same_scale);
  rules.add("PACK", pack, Serves::same_scale);
  rules.add("RANGE", range);
  add("BROADCAST_ARGS", broadcast_args);
  add("BROADCAST_TO", broadcast_to);
  add("CUSTOM:BroadcastTo", broadcast_to);
  add("EXPAND_DIMS", expand_dims);
  add("FILL", fill);
  add("MIRROR_PAD", mirror_pad);
  add("PAD", pad_rule);
  add("PADV2", pad_rule);
  add("REVERSE_V2", reverse_rule);
  add("SLICE", slice_rule);
  add("SPLIT", split);
  add("SPLIT_V", split_v);
  add("STRIDED_SLICE", strided_slice_rule);
  add("TILE", [](LiteNode& node) { return tile(keeping_rank(node), node.input(1)); });
  add("TRANSPOSE", transpose_rule);
  add("UNPACK", unpack);
  add("BATCH_TO_SPACE_ND", [](LiteNode& node) {
    const Expr x = keeping_rank(node);
    return batch_to_space(x, node.constant_integers(1), node.input(2));
  });
  add("SPACE_TO_BATCH_ND", [](LiteNode& node) {
    const Expr x = keeping_rank(node);
    return space_to_batch(x, node.constant_integers(1), node.input(2), real_zero(node));
  });
  add("DEPTH_TO_SPACE", [](LiteNode& node) {
    return depth_to_space(node.input(0), node.option(depth_to_space_options::kBlockSize));
  });
  add("SPACE_TO_DEPTH", [](LiteNode& node) {
    return space_to_depth(node.input(0), node.option(space_to_depth_options::kBlockSize));
  });
  add("RANK", [](LiteNode& node) {
    node.promise(0, Dims());
    return node.builder().constant(Tensor::scalar(DType::i32, node.input(0).rank()));
  });
  add("SHAPE",
      [](LiteNode& node) { return convert(shape_of(node.input(0)), node.output_dtype()); });
  add("ZEROS_LIKE",
      [](LiteNode& node) { return zeros_like(node.input(0), shape_of(node.input(0))); });
}

}  // namespace assay::tflite
