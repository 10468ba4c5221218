// The one copy behind every movement. It sees only element widths, so NaN payloads survive.
#pragma once

#include "ir/tensor.h"

namespace assay {

/// Where a box of elements lies in a tensor. Both are in elements; strides may be 0 or negative.
struct Layout {
  int64_t offset = 0;
  Dims strides;
};

/// Copies a box of `dims`. The tensors have the same element width.
void strided_copy(const Dims& dims, const Tensor& from, const Layout& source, Tensor& to,
                  const Layout& target);

/// A box of `from` as a tensor of its own.
Tensor gather_box(const Dims& dims, const Tensor& from, const Layout& source);

/// Axis i of the result is axis order[i] of `x`. Shares `x` if no element moves.
Tensor transposed(const Tensor& x, const Dims& order);
Tensor broadcast_to(const Tensor& x, const Dims& dims);

/// Calls `work` with a value of the unsigned type that is `width` bytes wide.
template <class Work>
void with_width(int width, const Work& work) {
  if (width == 1) return work(uint8_t{});
  if (width == 2) return work(uint16_t{});
  if (width == 4) return work(uint32_t{});
  work(uint64_t{});
}

}  // namespace assay
