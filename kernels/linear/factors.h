// Which operand elements meet in one element of a product.
#pragma once

#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"

namespace assay::linear {

Factors factors_of(const MatMul& op, const Call& call, int64_t element);
Factors factors_of(const Conv& op, const Call& call, int64_t element);
Factors factors_of(const ConvTranspose& op, const Call& call, int64_t element);

}  // namespace assay::linear
