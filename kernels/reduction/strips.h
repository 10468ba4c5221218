// A sweep down an axis that is not the last, over neighbouring rows at once. It needs no
// transposed copy, and its inner loops run over consecutive elements.
#pragma once

#include <algorithm>

#include "ir/tensor.h"
#include "kernels/blocks.h"
#include "kernels/parallel.h"

namespace assay {

/// Up to `kBlockSize` neighbouring rows along an axis.
struct Strip {
  int64_t first_row;  // as the rows are counted once the axis is removed
  int64_t width;
  int64_t start;
  int64_t stride;

  /// The position of the first row's element at `index` on the axis.
  int64_t at(int64_t index) const { return start + index * stride; }
};

/// Whether strips along `axis` are wide enough to repay a call for each line.
inline bool suits_strips(const Tensor& x, int64_t axis) {
  return x.size() > 0 && product(x.dims(), normalize_axis(axis, x.rank()) + 1) >= 16;
}

/// Calls `work` for each strip, on several threads.
template <class Work>
void for_each_strip(const Tensor& x, int64_t axis, const Work& work) {
  const int along = normalize_axis(axis, x.rank());
  const int64_t length = x.dim(along);
  const int64_t inner = product(x.dims(), along + 1);
  const int64_t across = (inner + kBlockSize - 1) / kBlockSize;
  parallel_for(product(x.dims(), 0, along) * across, length * inner / across,
               [&](int64_t first, int64_t last) {
                 for (int64_t i = first; i < last; ++i) {
                   const int64_t outer = i / across;
                   const int64_t column = i % across * kBlockSize;
                   work(Strip{outer * inner + column, std::min<int64_t>(kBlockSize, inner - column),
                              outer * length * inner + column, inner});
                 }
               });
}

}  // namespace assay
