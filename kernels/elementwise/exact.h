// Results that need no rounding get no noise, so that shape arithmetic and ties stay exact.
#pragma once

#include "ir/op.h"
#include "kernels/blocks.h"

namespace assay {

/// Whether every result of `compute` fits the target's type as it is. One element that is exact by
/// chance does not count: an honest implementation may have reached it in another order.
bool all_exact(const Call& call, const Noise& target,
               const std::function<void(const RealBlocks&)>& compute);

}  // namespace assay
