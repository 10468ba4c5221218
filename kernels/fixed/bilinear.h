// Bilinear resizing of quantized images, which keep their scale and zero point.
#pragma once

#include "kernels/fixed/rounded.h"

namespace assay::fixed {

/// Operands: [N,H,W,C], and the new height and width. uint8 is interpolated in float32; other
/// types with 10-bit weights, rounded once after both axes.
Rounded resize_bilinear(bool align_corners, bool half_pixel);

}  // namespace assay::fixed
