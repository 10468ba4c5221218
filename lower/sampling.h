// The formulas of sampling that formats share.
#pragma once

#include "kernels/sampling/resample.h"
#include "kernels/sampling/roi_pool.h"
#include "lower/expr.h"

namespace assay {

/// An interpolated result as the element type of its input. Integers round and saturate.
Expr interpolated_as(Expr y, DType dtype);

/// TensorFlow's resizing of images whose channels come last, which TFLite shares.
Resample image_resampler(Interpolation interpolation, bool aligns_corners, bool has_half_pixels);

/// Each of the `boxes`, [n, 5], begins with the number of its image.
Expr pool_numbered_boxes(const RoiPool& op, Expr x, Expr boxes);

}  // namespace assay
