// Where indices point in a tensor: what the gathers and scatters by coordinates share.
//
// A negative index counts from the end of its axis, and one out of range is an error.
#pragma once

#include <vector>

#include "ir/type.h"

namespace assay {

/// Runs of consecutive elements, in the order of the indices.
struct Places {
  std::vector<int64_t> starts;
  int64_t run = 1;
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
