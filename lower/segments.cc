#include "lower/segments.h"

#include <algorithm>

#include "lower/indexing.h"

namespace assay {
namespace {

double value_of_empty_segment(Reduction reduction, DType dtype) {
  if (reduction == Reduction::max) return lowest(dtype);
  if (reduction == Reduction::min) return highest(dtype);
  return reduction == Reduction::product ? 1 : 0;
}

}  // namespace

Expr reduce_segments(Reduction reduction, Expr x, Expr segments, Expr count) {
  require(is_integer(segments.dtype()) && segments.rank() <= x.rank(),
          "{} cannot name the segments of {}", segments.type(), x.type());
  Builder& builder = x.builder();
  // What is dropped goes to an extra row in front.
  const Expr rows = max(convert(segments, DType::i64) + 1.0, 0.0);
  const Expr shape = sizes(builder, {sizes(builder, {count}) + 1.0,
                                     slice(shape_of(x), 0, 1.0 * segments.rank(), kToTheEnd)});
  const Expr empty = literal_like(x, value_of_empty_segment(reduction, x.dtype()));
  const Expr combined = scatter_nd(broadcast(empty, shape), unsqueeze(rows, {-1}), x, reduction);
  return slice(combined, 0, 1.0, kToTheEnd);
}

Expr segment_count(Expr segments) {
  return max(reduce(Reduction::max, convert(segments, DType::i64), {0}), -1.0) + 1.0;
}

Expr reduce_listed(Reduction reduction, Expr x, Dims axes, bool keep_axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes.empty() ? x : reduce(reduction, x, axes, keep_axes);
}

}  // namespace assay
