#include "kernels/indexing/places.h"

#include <algorithm>
#include <numeric>

#include "kernels/blocks.h"
#include "kernels/indexing/gather.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"

namespace assay {

void Places::for_each_block(
    int64_t first, int64_t last,
    const std::function<void(int64_t, std::span<const int64_t>)>& visit) const {
  std::array<int64_t, kBlockSize> block;
  for (; first < last; first += kBlockSize) {
    const auto starts = std::span(block).first(std::min<int64_t>(kBlockSize, last - first));
    find(first, starts);
    visit(first, starts);
  }
}

Shape shape_at_coordinates(const Type& x, const Type& indices, int batch_axes) {
  require(is_integer(indices.dtype), "indices must be integers, not {}", indices);
  if (!x.shape.has_rank() || !indices.shape.has_rank()) return {};
  require(batch_axes >= 0 && batch_axes < indices.rank() && batch_axes <= x.rank(),
          "cannot pair {} axes of {} and {}", batch_axes, x, indices);
  Dims dims(indices.dims().begin(), indices.dims().end() - 1);
  for (int i = 0; i < batch_axes; ++i) {
    require(may_equal(dims[i], x.dim(i)), "{} and {} differ on axis {}", x, indices, i);
    dims[i] = better_known(dims[i], x.dim(i));
  }
  const Dim depth = indices.dim(-1);
  if (depth == kUnknown) return {};
  require(depth <= x.rank() - batch_axes, "{} holds too many coordinates for {}", indices, x);
  dims.insert(dims.end(), x.dims().begin() + batch_axes + depth, x.dims().end());
  return dims;
}

Places places_at_coordinates(const Tensor& x, const Tensor& indices, int batch_axes) {
  const auto depth = static_cast<int>(indices.dim(-1));
  const int64_t run = product(x.dims(), batch_axes + depth);
  const int64_t in_batch = product(indices.dims(), batch_axes, indices.rank() - 1);
  if (run == 0 || in_batch == 0) return {};
  const auto find = [=](int64_t first, std::span<int64_t> starts) {
    std::vector<int64_t> coordinates(starts.size() * depth);
    indices.read(first * depth, coordinates);
    const Dim* sizes = x.dims().data() + batch_axes;
    int64_t batch = first / in_batch;
    int64_t left_in_batch = in_batch - first % in_batch;
    for (size_t i = 0; i < starts.size(); ++i) {
      int64_t slice = batch;
      for (int k = 0; k < depth; ++k) {
        slice = slice * sizes[k] + normalize_index(coordinates[i * depth + k], sizes[k]);
      }
      starts[i] = slice * run;
      if (--left_in_batch > 0) continue;
      left_in_batch = in_batch;
      ++batch;
    }
  };
  return {product(indices.dims(), 0, indices.rank() - 1), run, find};
}

Shape shape_along(const Type& x, const Type& indices, int64_t axis) {
  require(is_integer(indices.dtype), "indices must be integers, not {}", indices);
  if (!x.shape.has_rank()) return indices.shape;
  const int along = normalize_axis(axis, x.rank());
  if (!indices.shape.has_rank()) return Shape::of_rank(x.rank());
  require(indices.rank() == x.rank(), "{} and its indices {} differ in rank", x, indices);
  for (int i = 0; i < x.rank(); ++i) {
    require(i == along || x.dim(i) == kUnknown || indices.dim(i) <= x.dim(i),
            "the indices {} overhang {} on axis {}", indices, x, i);
  }
  return indices.shape;
}

Places places_along(const Tensor& x, const Tensor& indices, int64_t axis) {
  const Dim size = x.dim(axis);
  Dims strides = strides_of(x.dims());
  const int64_t stride = std::exchange(strides[normalize_axis(axis, x.rank())], 0);
  const auto find = [=](int64_t first, std::span<int64_t> starts) {
    indices.read(first, starts);
    const Dims& dims = indices.dims();
    const int64_t step = strides.back();
    for (Dims at = unravel(first, dims); !starts.empty();) {
      const int64_t base = std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
      const int64_t length = std::min(dims.back() - at.back(), std::ssize(starts));
      for (int64_t i = 0; i < length; ++i) {
        starts[i] = base + i * step + normalize_index(starts[i], size) * stride;
      }
      starts = starts.subspan(length);
      at.back() = 0;
      for (int k = indices.rank() - 2; k >= 0 && ++at[k] == dims[k]; --k) at[k] = 0;
    }
  };
  return {indices.size(), 1, find};
}

Tensor elements_at(const Tensor& x, const Places& places, const Dims& dims) {
  Tensor y = Tensor::allocate(x.dtype(), dims);
  const int64_t run = places.run;
  with_width(byte_width(x.dtype()), [&]<class T>(T) {
    const T* from = x.as<T>().data();
    T* to = y.as_mutable<T>().data();
    const auto copy = [=](int64_t first, std::span<const int64_t> starts) {
      for (int64_t i = 0; i < std::ssize(starts); ++i) {
        if (run == 1) {
          to[first + i] = from[starts[i]];
        } else {
          std::copy_n(from + starts[i], run, to + (first + i) * run);
        }
      }
    };
    parallel_for(places.count, run + 4,
                 [&](int64_t first, int64_t last) { places.for_each_block(first, last, copy); });
  });
  return y;
}

}  // namespace assay
