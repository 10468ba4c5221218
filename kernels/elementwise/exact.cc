#include "kernels/elementwise/exact.h"

#include <algorithm>

#include "ir/convert.h"

namespace assay {

bool all_exact(const Call& call, const Noise& target,
               const std::function<void(const RealBlocks&)>& compute) {
  // Every double fits a double, rounded or not. One that fits a float shows that bits were spare.
  const DType type = target.type == DType::f64 ? DType::f32 : target.type;
  return all_blocks(call.in, call.out[0].dims(), [&](const RealBlocks& blocks) {
    compute(blocks);
    alignas(double) std::array<std::byte, kBlockSize * sizeof(float)> stored;
    std::array<double, kBlockSize> rounded;
    narrow(blocks.out, type, stored.data());
    widen(type, stored.data(), std::span(rounded).first(blocks.out.size()));
    return std::equal(blocks.out.begin(), blocks.out.end(), rounded.begin());
  });
}

}  // namespace assay
