// Between floats and quantized numbers, where honest kernels may round either way.
#pragma once

#include "kernels/fixed/rounded.h"

namespace assay::fixed {

/// From floats, with one scale and zero point, or one for each position along `axis`.
Rounded quantize(const std::vector<Affine>& to, int axis);
/// From averages, which count steps already, with ties away from zero.
Rounded nearest(const Bounded& to);

/// To float32. A kernel may scale the element and the zero point apart.
Rounded dequantize(const Affine& from);

}  // namespace assay::fixed
