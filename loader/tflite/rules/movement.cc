// Operators that read sizes, or move elements by rules that do not depend on their values.
#include <algorithm>

#include "kernels/movement/shapes.h"
#include "loader/tflite/rules.h"
#include "lower/indexing.h"
#include "lower/layout.h"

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
  const int rank = x.rank() - (is_complex(node) ? 1 : 0);
  const Dims listed = node.option(squeeze_options::kSqueezeDims);
  Dims axes;
  for (const int64_t axis : listed) {
    if (std::ranges::count(axes, normalize_axis(axis, rank)) == 0) {
      axes.push_back(normalize_axis(axis, rank));
    }
  }
  for (int axis = 0; listed.empty() && axis < rank; ++axis) {
    if (x.known_dim(axis) == 1) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

Expr expand_dims(LiteNode& node) {
  const Expr x = node.input(0);
  node.promise(0, Shape::of_rank(x.rank() + 1));
  return unsqueeze(x, {node.constant_integer(1)});
}

Expr pack(LiteNode& node) {
  const int64_t axis = node.option(pack_options::kAxis);
  Exprs parts = node.inputs();
  for (Expr& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

Exprs unpack(LiteNode& node) {
  const int64_t axis = node.option(unpack_options::kAxis);
  const Expr x = node.input(0);
  require(may_equal(x.dim(axis), node.output_count()), "cannot unpack axis {} of {} into {}", axis,
          x.type(), node.output_count());
  Exprs parts;
  for (int i = 0; i < node.output_count(); ++i) parts.push_back(pick(x, axis, i));
  return parts;
}

Exprs split(LiteNode& node) {
  const Expr x = keeping_rank(node, 1);
  const int axis = normalize_axis(node.constant_integer(0), x.rank());
  const int count = node.output_count();
  require(count > 0 && (x.dim(axis) == kUnknown || x.dim(axis) % count == 0),
          "cannot split axis {} of {} into {} equal parts", axis, x.type(), count);
  const Expr length = size_of(x, axis) / count;
  Exprs parts;
  for (int i = 0; i < count; ++i) parts.push_back(slice(x, axis, length * i, length * (i + 1)));
  return parts;
}

Exprs split_v(LiteNode& node) {
  const Expr x = keeping_rank(node);
  const int axis = normalize_axis(node.constant_integer(2), x.rank());
  const Dims lengths = node.constant_integers(1);
  const auto open = std::ranges::count(lengths, -1);
  Dim total = 0;
  for (const Dim length : lengths) {
    require(length >= -1, "a part cannot have the size {}", length);
    total = add_dims(total, std::max<Dim>(length, 0));
  }
  const Dim size = x.dim(axis);
  require(std::ssize(lengths) == node.output_count() && open <= 1 &&
              (size == kUnknown || (open == 0 ? total == size : total <= size)),
          "cannot split axis {} of {} into {}", axis, x.type(), list_text(lengths));
  Exprs parts;
  Expr start = integers(node.builder(), {0});
  for (const Dim length : lengths) {
    const Expr end = length < 0 ? start + size_of(x, axis) - static_cast<double>(total)
                                : start + static_cast<double>(length);
    parts.push_back(slice(x, axis, std::exchange(start, end), end));
  }
  return parts;
}

Expr slice_rule(LiteNode& node) {
  const Expr x = keeping_rank(node);
  const Expr begins = as_sizes(node.input(1));
  const Expr lengths = as_sizes(node.input(2));
  for (int axis = 0; begins.is_constant() && lengths.is_constant() && axis < x.rank(); ++axis) {
    require(begins.dim(0) == x.rank() && lengths.dim(0) == x.rank(), "it needs {} bounds",
            x.rank());
    const Dim begin = begins.constant().int_at(axis);
    const Dim length = lengths.constant().int_at(axis);
    require(begin >= 0 && length >= -1 &&
                (x.dim(axis) == kUnknown || std::max<Dim>(length, 0) <= x.dim(axis) - begin),
            "axis {} of {} has no {} elements from {}", axis, x.type(), length, begin);
  }
  const Expr ends = select(lengths < 0.0, kToTheEnd, begins + lengths);
  return strided_slice(x, begins, ends, Dims(x.rank(), 1), {});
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

Expr tile(LiteNode& node) {
  Expr x = keeping_rank(node);
  const int rank = x.rank();
  const Expr repeats = reshape(as_sizes(node.input(1)), {static_cast<double>(rank)});
  Dims copies;
  std::vector<Operand> shape;
  for (int axis = 0; axis < rank; ++axis) {
    copies.push_back(2L * axis);
    shape.insert(shape.end(), {pick(repeats, 0, axis), 1});
  }
  if (rank > 0) x = broadcast(unsqueeze(x, copies), sizes(node.builder(), shape));
  for (int axis = 0; axis < rank; ++axis) x = merge_axes(x, axis, axis + 2);
  return x;
}

Expr reverse(LiteNode& node) {
  Expr x = keeping_rank(node);
  for (const int64_t axis : normalize_axes(node.constant_integers(1), x.rank())) {
    x = slice(x, axis, -1, -kToTheEnd, -1);
  }
  return x;
}

Expr broadcast_to(LiteNode& node) {
  const Expr shape = as_sizes(node.input(1));
  const Expr y = broadcast(node.input(0), shape);
  require(may_equal(y.shape(), shape_from(shape.type())), "cannot broadcast {} to {}",
          node.input(0).type(), shape_from(shape.type()));
  return y;
}

Expr broadcast_args(LiteNode& node) {
  node.promise(0, Shape::of_rank(1));
  const Shape both = broadcast(shape_from(Type::of_sizes(MaybeInts(node.input(0).known_dim(0)))),
                               shape_from(Type::of_sizes(MaybeInts(node.input(1).known_dim(0)))));
  const auto aligned = [&](Expr x) {
    return pad(x, 0, static_cast<double>(both.rank() - x.dim(0)), 0.0, 1);
  };
  const Expr first = aligned(node.input(0));
  return select(equal(first, 1), aligned(node.input(1)), first);
}

Expr fill(LiteNode& node) { return broadcast(reshape(node.input(1), {}), as_sizes(node.input(0))); }

/// As in LiteRT, the length is found in the elements' own type, and each adds to the one before.
Expr range(LiteNode& node) {
  const Expr start = reshape(node.input(0), {});
  const Expr delta = reshape(node.input(2), {});
  const DType dtype = start.dtype();
  const Expr distance = convert(reshape(node.input(1), {}) - start, dtype);
  const Expr count = is_float(dtype) ? unary(Function::ceil, convert(distance / delta, dtype))
                                     : -binary(Operation::floor_divide, -distance, delta);
  return cumulative(select(equal(iota(convert(count, DType::i64)), 0.0), start, delta), {});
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
  add("REVERSE_V2", reverse);
  add("SLICE", slice_rule);
  add("SPLIT", split);
  add("SPLIT_V", split_v);
  add("STRIDED_SLICE", strided_slice_rule);
  add("TILE", tile);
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
