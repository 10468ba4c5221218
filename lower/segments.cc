#include "lower/segments.h"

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

}  // namespace assay
