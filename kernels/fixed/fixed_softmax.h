// Quantized operators on whole rows.
#pragma once

#include "kernels/fixed/rounded.h"

namespace assay::fixed {

// Along the last axis.
Rounded softmax(float beta, const Affine& from, const Bounded& to);
Rounded log_softmax(const Affine& from, const Bounded& to);
Rounded l2_normalize(const Affine& from, const Bounded& to);

/// The product along `axes`, which is rescaled after every factor.
Rounded running_product(const Dims& axes, bool keep_axes, const Affine& from, const Bounded& to);

}  // namespace assay::fixed
