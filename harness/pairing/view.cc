#include "harness/pairing/view.h"

#include <algorithm>

#include "kernels/movement/movement.h"

namespace assay::pairing {
namespace {

constexpr size_t kMostAxesPermuted = 4;

Dims from_channels_last(int rank) {
  Dims order = axis_range(0, rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Dims inverse_of(const Dims& order) {
  Dims inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<Dim>(i);
  return inverse;
}

Tensor with_axes(const Tensor& value, const Dims& order) {
  const Transpose transpose{order};
  const Type before = Type::of(value);
  const Type after = transpose.infer({&before, 1});
  return transpose.eval({{&value, 1}, {&after, 1}});
}

Dims picked(const Dims& dims, const Dims& axes) {
  Dims result;
  for (const Dim axis : axes) result.push_back(dims[axis]);
  return result;
}

/// The order of the axes that have several elements, which is all that moves any.
Dims long_axes(const Dims& dims, Dims order = {}) {
  if (order.empty()) order = axis_range(0, static_cast<int>(dims.size()));
  std::erase_if(order, [&](Dim axis) { return dims[axis] == 1; });
  return order;
}

}  // namespace

bool View::applies_to(const Tensor& theirs) const {
  if (!theirs || theirs.is_list()) return is_plain();
  return sizes ? theirs.dims() == sizes->theirs
               : order.empty() || theirs.rank() == std::ssize(order);
}

Tensor View::to_ours(const Tensor& theirs) const {
  if (!applies_to(theirs)) return theirs;
  const Tensor moved = order.empty() ? theirs : with_axes(theirs, order);
  return sizes ? moved.reshaped(sizes->ours) : moved;
}

Tensor View::to_theirs(const Tensor& ours) const {
  if (!ours || ours.is_list() || (sizes && ours.dims() != sizes->ours)) return ours;
  if (order.empty()) return sizes ? ours.reshaped(sizes->theirs) : ours;
  const Tensor shaped = sizes ? ours.reshaped(picked(sizes->theirs, order)) : ours;
  return shaped.rank() == std::ssize(order) ? with_axes(shaped, inverse_of(order)) : ours;
}

std::vector<View> channel_views(const Shape& ours, const Shape& theirs) {
  std::vector<View> views;
  if (may_equal(ours, theirs)) views.emplace_back();
  if (!ours.has_rank() || ours.rank() < 3) return views;
  if (theirs.has_rank() && theirs.rank() != ours.rank()) return views;
  const Dims last = from_channels_last(ours.rank());
  for (const Dims& order : {last, inverse_of(last)}) {
    if (theirs.has_rank() && !may_equal(ours, Shape(picked(theirs.dims(), order)))) continue;
    if (views.empty() || views.back().order != order) views.push_back({order});
  }
  return views;
}

std::vector<View> all_views(const Dims& ours, const Dims& theirs) {
  std::vector<View> views;
  const auto add = [&](const View& view) {
    const auto is_same = [&](const View& known) {
      return long_axes(theirs, known.order) == long_axes(theirs, view.order);
    };
    if (std::ranges::none_of(views, is_same)) views.push_back(view);
  };
  for (const View& view : channel_views(ours, theirs)) add(view);
  const View::Sizes sizes{ours, theirs};
  add({{}, sizes});
  const Dims wanted = picked(ours, long_axes(ours));
  Dims axes = long_axes(theirs);
  while (axes.size() <= kMostAxesPermuted && std::ranges::next_permutation(axes).found) {
    if (picked(theirs, axes) != wanted) continue;
    Dims order = axis_range(0, static_cast<int>(theirs.size()));
    auto next = axes.begin();
    for (Dim& axis : order) axis = theirs[axis] == 1 ? axis : *next++;
    add({order, sizes});
  }
  return views;
}

std::string to_string(const View& view) {
  if (view.order.empty()) return view.sizes ? "reshaped" : "";
  if (view.order == from_channels_last(4)) return "NHWC for NCHW";
  if (view.order == inverse_of(from_channels_last(4))) return "NCHW for NHWC";
  return "axes " + list_text(view.order);
}

}  // namespace assay::pairing
