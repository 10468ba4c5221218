#include "kernels/movement/pad.h"

#include <algorithm>

#include "kernels/movement/strided_copy.h"

namespace assay {

Dim border_source(Border border, Dim position, Dim size) {
  if (border == Border::edge || size == 1) return std::clamp<Dim>(position, 0, size - 1);
  const Dim mirror = border == Border::reflect ? 2 * size - 2 : 2 * size - 1;
  const Dim period = border == Border::wrap ? size : mirror + (border == Border::reflect ? 0 : 1);
  const Dim phase = (position % period + period) % period;
  return phase < size ? phase : mirror - phase;
}

std::string Pad::attributes() const {
  constexpr const char* kNames[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  return fmt::format("{}, axes={}", kNames[static_cast<size_t>(border)], list_text(axes));
}

Type Pad::infer(Operands in) const {
  const Type& x = in[0];
  require(in[1].dtype == x.dtype && (!in[1].shape.is_known() || product(in[1].dims()) == 1),
          "cannot fill {} with {}", x, in[1]);
  const size_t count = axes.size();
  const MaybeInts amounts = in[2].shape.is_known() ? in[2].maybe_ints() : MaybeInts(2 * count);
  require(amounts.size() == 2 * count, "padding {} axes takes {} amounts, not {}", count, 2 * count,
          amounts.size());
  Dims dims = x.dims();
  const Dims padded = normalize_axes(axes, x.rank());
  for (size_t i = 0; i < count; ++i) {
    Dim& size = dims[padded[i]];
    if (size == kUnknown || !amounts[i] || !amounts[count + i]) {
      size = kUnknown;
      continue;
    }
    const int64_t before = *amounts[i];
    const int64_t after = *amounts[count + i];
    constexpr int64_t kLimit = int64_t{1} << 48;
    require(before > -kLimit && before < kLimit && after > -kLimit && after < kLimit &&
                size + before + after >= 0,
            "cannot pad axis {} of {} by {} and {}", padded[i], x, before, after);
    const Dim kept = size + std::min<Dim>(before, 0) + std::min<Dim>(after, 0);
    size += before + after;
    require(border == Border::constant || kept > 0 || size == 0,
            "axis {} of {} has no element to repeat", padded[i], x);
  }
  return {x.dtype, dims};
}

Tensor Pad::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  const Dims& dims = call.out[0].dims();
  Dims box = x.dims();
  Dims starts(box.size(), 0);
  Layout source{0, strides_of(box)};
  Layout target{0, strides_of(dims)};
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int axis = normalize_axis(axes[i], x.rank());
    const int64_t before = call.in[2].int_at(i);
    const int64_t after = call.in[2].int_at(std::ssize(axes) + i);
    box[axis] = std::max<Dim>(box[axis] + std::min<Dim>(before, 0) + std::min<Dim>(after, 0), 0);
    starts[axis] = std::max<Dim>(before, 0);
    if (box[axis] == 0) continue;
    source.offset += std::max<Dim>(-before, 0) * source.strides[axis];
    target.offset += starts[axis] * target.strides[axis];
  }
  if (box == dims) return gather_box(box, x, source);

  Tensor y = call.allocate();
  if (y.size() == 0) return y;
  if (border == Border::constant) {
    strided_copy({y.size()}, call.in[1], {0, {0}}, y, {0, {1}});
  }
  strided_copy(box, x, source, y, target);
  if (border == Border::constant) return y;

  // Each axis in turn copies slices of what is already in place, so the corners follow.
  for (int axis = 0; axis < y.rank(); ++axis) {
    const Dim kept = std::exchange(box[axis], 1);
    const int64_t stride = target.strides[axis];
    target.offset -= starts[axis] * stride;
    Layout from = target;
    Layout to = target;
    for (Dim position = 0; position < dims[axis]; ++position) {
      if (position >= starts[axis] && position < starts[axis] + kept) continue;
      const Dim repeated = starts[axis] + border_source(border, position - starts[axis], kept);
      from.offset = target.offset + repeated * stride;
      to.offset = target.offset + position * stride;
      strided_copy(box, y, from, y, to);
    }
    box[axis] = dims[axis];
  }
  return y;
}

}  // namespace assay
