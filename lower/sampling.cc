#include "lower/sampling.h"

#include <algorithm>

namespace assay {

Expr interpolated_as(Expr y, DType dtype) {
  if (y.dtype() == dtype || is_float(dtype)) return y.builder().declare(y, dtype);
  // The largest 64-bit integers round up as doubles, which would wrap.
  const double top = std::min(highest(dtype), highest(dtype) * (1 - 0x1p-53) + 0.5);
  return convert(clamp(unary(Function::round_even, y), lowest(dtype), top), dtype);
}

Resample image_resampler(Interpolation interpolation, bool aligns_corners, bool has_half_pixels) {
  require(!aligns_corners || !has_half_pixels,
          "it cannot have both align_corners and half_pixel_centers");
  Resample op{.axes = {1, 2}, .filter = {interpolation}, .float32_coordinates = true};
  const Coordinates centred = op.copies() ? Coordinates::centres : Coordinates::half_pixel;
  op.coordinates = aligns_corners    ? Coordinates::align_corners
                   : has_half_pixels ? centred
                                     : Coordinates::asymmetric;
  if (op.copies()) op.nearest = aligns_corners ? Nearest::half_up : Nearest::floor;
  return op;
}

Expr pool_numbered_boxes(const RoiPool& op, Expr x, Expr boxes) {
  return x.builder().emit(
      op, {x, slice(boxes, 1, 1.0, kToTheEnd), convert(pick(boxes, 1, 0), DType::i64)});
}

}  // namespace assay
