#include "kernels/movement/movement.h"

#include <algorithm>

#include "kernels/movement/shapes.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"

namespace assay {
namespace {

struct SliceRange {
  Dim first;
  Dim count;
};

SliceRange slice_range(Dim size, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a slice has step 0");
  if (size == 0) return {0, 0};
  if (start < 0) start += size;
  if (end < 0) end += size;
  if (step > 0) {
    start = std::clamp<Dim>(start, 0, size);
    end = std::clamp<Dim>(end, 0, size);
    return {start, end > start ? (end - start - 1) / step + 1 : 0};
  }
  start = std::clamp<Dim>(start, 0, size - 1);
  end = std::clamp<Dim>(end, -1, size - 1);
  return {start, end < start ? (end - start + 1) / step + 1 : 0};
}

/// One element for each of `count` axes, all unknown if the operand's own length is.
MaybeInts per_axis(const Type& operand, size_t count) {
  MaybeInts values = operand.shape.is_known() ? operand.maybe_ints() : MaybeInts(count);
  require(values.size() == count, "a slice of {} axes has {} bounds or steps", count,
          values.size());
  return values;
}

}  // namespace

Type Transpose::infer(Operands in) const {
  const Type& x = in[0];
  if (!x.shape.has_rank()) return {x.dtype, Shape::of_rank(static_cast<int>(order.size()))};
  if (std::ssize(order) != x.rank()) invalid("{} does not reorder {}", list_text(order), x);
  Dims dims = normalize_axes(order, x.rank());
  for (Dim& axis : dims) axis = x.dim(axis);
  return {x.dtype, dims};
}

Tensor Transpose::eval(const Call& call) const {
  return transposed(call.in[0], normalize_axes(order, call.in[0].rank()));
}

Type Broadcast::infer(Operands in) {
  return {in[0].dtype, broadcast(in[0].shape, shape_from(in[1]))};
}

Tensor Broadcast::eval(const Call& call) { return broadcast_to(call.in[0], call.out[0].dims()); }

Type Slice::infer(Operands in) const {
  const Type& x = in[0];
  if (!x.shape.has_rank()) return {x.dtype};
  const MaybeInts starts = per_axis(in[1], axes.size());
  const MaybeInts ends = per_axis(in[2], axes.size());
  const MaybeInts steps = per_axis(in[3], axes.size());
  Dims dims = x.dims();
  const Dims sliced = normalize_axes(axes, x.rank());
  for (size_t i = 0; i < sliced.size(); ++i) {
    Dim& size = dims[sliced[i]];
    const bool is_known = size != kUnknown && starts[i] && ends[i] && steps[i];
    size = is_known ? slice_range(size, *starts[i], *ends[i], *steps[i]).count : kUnknown;
  }
  return {x.dtype, dims};
}

Tensor Slice::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  Layout source{0, strides_of(x.dims())};
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int axis = normalize_axis(axes[i], x.rank());
    const int64_t step = call.in[3].int_at(i);
    const SliceRange range =
        slice_range(x.dim(axis), call.in[1].int_at(i), call.in[2].int_at(i), step);
    source.offset += range.first * source.strides[axis];
    if (range.count > 1) source.strides[axis] *= step;
  }
  return gather_box(call.out[0].dims(), x, source);
}

Type Concat::infer(Operands in) const {
  require(!in.empty(), "there is nothing to concatenate");
  Shape others;  // with the joined axis left unknown
  Dim total = 0;
  for (const Type& part : in) {
    require(part.dtype == in[0].dtype, "cannot concatenate {} and {}", in[0], part);
    if (!part.shape.has_rank()) {
      total = kUnknown;
      continue;
    }
    Dims dims = part.dims();
    total = add_dims(total, std::exchange(dims[normalize_axis(axis, part.rank())], kUnknown));
    const Shape shape(std::move(dims));
    require(may_equal(others, shape), "cannot concatenate {} and {} on axis {}", in[0], part, axis);
    others = better_known(others, shape);
  }
  if (!others.has_rank()) return {in[0].dtype};
  Dims dims = others.dims();
  dims[normalize_axis(axis, others.rank())] = total;
  return {in[0].dtype, dims};
}

Tensor Concat::eval(const Call& call) const {
  Tensor y = call.allocate();
  Layout target{0, strides_of(y.dims())};
  const int64_t stride = target.strides[normalize_axis(axis, y.rank())];
  for (const Tensor& part : call.in) {
    strided_copy(part.dims(), part, {0, strides_of(part.dims())}, y, target);
    target.offset += part.dim(axis) * stride;
  }
  return y;
}

Type Select::infer(Operands in) {
  require(in[0].dtype == in[1].dtype, "cannot choose between {} and {}", in[0], in[1]);
  require(in[2].dtype == DType::boolean, "the condition is {}, not bool", in[2]);
  return {in[0].dtype, broadcast(broadcast(in[0].shape, in[1].shape), in[2].shape)};
}

Tensor Select::eval(const Call& call) {
  Tensor y = call.allocate();
  const auto spread = [&](const Tensor& x) {
    return x.size() == 1 ? x : broadcast_to(x, y.dims());
  };
  const Tensor a = spread(call.in[0]);
  const Tensor b = spread(call.in[1]);
  const Tensor condition = broadcast_to(call.in[2], y.dims());
  const int64_t a_step = a.size() == 1 ? 0 : 1;
  const int64_t b_step = b.size() == 1 ? 0 : 1;
  with_width(byte_width(y.dtype()), [&]<class T>(T) {
    parallel_for(y.size(), 1, [&](int64_t first, int64_t last) {
      const T* if_true = a.as<T>().data();
      const T* if_false = b.as<T>().data();
      const uint8_t* picks = condition.as<uint8_t>().data();
      T* out = y.as_mutable<T>().data();
      for (int64_t i = first; i < last; ++i) {
        const T p = if_true[i * a_step];
        const T q = if_false[i * b_step];
        out[i] = picks[i] != 0 ? p : q;
      }
    });
  });
  return y;
}

}  // namespace assay
