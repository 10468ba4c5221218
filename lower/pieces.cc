#include "lower/pieces.h"

#include <algorithm>

#include "kernels/movement/shapes.h"
#include "lower/indexing.h"
#include "lower/layout.h"

namespace assay {
namespace {

Expr size_vector(Expr x) {
  require(is_integer(x.dtype()), "sizes must be integers, not {}", x.type());
  return sizes(x.builder(), {x});
}

}  // namespace

Expr stack(Exprs parts, int64_t axis) {
  for (Expr& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

Exprs unstack(Expr x, int64_t axis, int count) {
  require(may_equal(x.dim(axis), count), "cannot unpack axis {} of {} into {}", axis, x.type(),
          count);
  Exprs parts;
  for (int i = 0; i < count; ++i) parts.push_back(pick(x, axis, i));
  return parts;
}

Exprs split_evenly(Expr x, int64_t axis, int count) {
  axis = normalize_axis(axis, x.rank());
  require(count > 0 && (x.dim(axis) == kUnknown || x.dim(axis) % count == 0),
          "cannot split axis {} of {} into {} equal parts", axis, x.type(), count);
  const Expr length = size_of(x, axis) / count;
  Exprs parts;
  for (int i = 0; i < count; ++i) parts.push_back(slice(x, axis, length * i, length * (i + 1)));
  return parts;
}

Exprs split_by_lengths(Expr x, int64_t axis, const Dims& lengths) {
  axis = normalize_axis(axis, x.rank());
  const auto open = std::ranges::count(lengths, -1);
  Dim total = 0;
  for (const Dim length : lengths) {
    require(length >= -1, "a part cannot have the size {}", length);
    total = add_dims(total, std::max<Dim>(length, 0));
  }
  const Dim size = x.dim(axis);
  require(open <= 1 && (size == kUnknown || (open == 0 ? total == size : total <= size)),
          "cannot split axis {} of {} into {}", axis, x.type(), list_text(lengths));
  Exprs parts;
  Expr start = integers(x.builder(), {0});
  for (const Dim length : lengths) {
    const Expr end = length < 0 ? start + size_of(x, axis) - static_cast<double>(total)
                                : start + static_cast<double>(length);
    parts.push_back(slice(x, axis, std::exchange(start, end), end));
  }
  return parts;
}

Expr slice_by_lengths(Expr x, Expr begins, Expr lengths) {
  begins = size_vector(begins);
  lengths = size_vector(lengths);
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

Expr squeeze_listed(Expr x, const Dims& listed, int rank) {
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

Expr tile(Expr x, Expr repeats) {
  const int rank = x.rank();
  repeats = reshape(size_vector(repeats), {static_cast<double>(rank)});
  Dims copies;
  std::vector<Operand> shape;
  for (int axis = 0; axis < rank; ++axis) {
    copies.push_back(2L * axis);
    shape.insert(shape.end(), {pick(repeats, 0, axis), 1});
  }
  if (rank > 0) x = broadcast(unsqueeze(x, copies), sizes(x.builder(), shape));
  for (int axis = 0; axis < rank; ++axis) x = merge_axes(x, axis, axis + 2);
  return x;
}

Expr reverse(Expr x, const Dims& axes) {
  for (const int64_t axis : normalize_axes(axes, x.rank())) x = slice(x, axis, -1, -kToTheEnd, -1);
  return x;
}

Expr broadcast_exactly(Expr x, Expr shape) {
  shape = size_vector(shape);
  const Expr y = broadcast(x, shape);
  require(may_equal(y.shape(), shape_from(shape.type())), "cannot broadcast {} to {}", x.type(),
          shape_from(shape.type()));
  return y;
}

Expr broadcast_shapes(Expr a, Expr b) {
  const Dim rank = std::max(a.known_dim(0), b.known_dim(0));
  const auto aligned = [&](Expr x) {
    return pad(x, 0, static_cast<double>(rank - x.dim(0)), 0.0, 1);
  };
  const Expr first = aligned(a);
  return select(equal(first, 1), aligned(b), first);
}

Expr accumulated_range(Expr start, Expr limit, Expr delta) {
  start = reshape(start, {});
  delta = reshape(delta, {});
  const DType dtype = start.dtype();
  const Expr distance = convert(reshape(limit, {}) - start, dtype);
  const Expr count = is_float(dtype) ? unary(Function::ceil, convert(distance / delta, dtype))
                                     : -binary(Operation::floor_divide, -distance, delta);
  return cumulative(select(equal(iota(convert(count, DType::i64)), 0.0), start, delta), {});
}

}  // namespace assay
