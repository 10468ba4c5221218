// Where indices point in a tensor: what the gathers and scatters by coordinates share.
//
// A negative index counts from the end of its axis, and one out of range is an error.
#pragma once

#include <functional>
#include <span>

#include "ir/type.h"

namespace assay {

/// Runs of consecutive elements, in the order of the indices. They are found a block at a time,
/// since a list of them all would be larger than the tensors.
struct Places {
  int64_t count = 0;
  int64_t run = 1;
  /// Where the runs from `first` on start.
  std::function<void(int64_t first, std::span<int64_t> starts)> find;

  /// Calls `visit` with the starts of runs [first, last), in blocks.
  void for_each_block(
      int64_t first, int64_t last,
      const std::function<void(int64_t first, std::span<const int64_t>)>& visit) const;
};

/// The last axis of `indices` holds coordinates on the axes of `x` that follow `batch_axes`, which
/// pair with the leading axes of `indices`. Each names a slice over the remaining axes.
Shape shape_at_coordinates(const Type& x, const Type& indices, int batch_axes);
Places places_at_coordinates(const Tensor& x, const Tensor& indices, int batch_axes);

/// Each index names the element of `x` at its own position, but for its value on `axis`.
Shape shape_along(const Type& x, const Type& indices, int64_t axis);
Places places_along(const Tensor& x, const Tensor& indices, int64_t axis);

/// The elements at `places`, as a tensor of `dims`.
Tensor elements_at(const Tensor& x, const Places& places, const Dims& dims);

}  // namespace assay
