// Dense layers whose weights are quantized and whose activations are float32.
#pragma once

#include <vector>

#include "lower/builder.h"

namespace assay {

/// `dense`, as TFLite's hybrid kernels compute it: each row of `x` is quantized to 8 bits first.
/// `scales` are those of the integer `weights`: one, or one for each output. `bias` may be empty.
Expr hybrid_dense(Expr x, Expr weights, const std::vector<float>& scales, bool asymmetric,
                  Expr bias = {});

}  // namespace assay
