#include "kernels/indexing/places.h"

#include <algorithm>

#include "kernels/indexing/gather.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"

namespace assay {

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
  const int64_t batches = product(x.dims(), 0, batch_axes);
  // The tensor refuses a count past the machine's memory, which indices of depth 0 can ask for.
  Places places{Tensor::allocate(DType::i64, {batches, in_batch}).ints(), run};
  const std::vector<int64_t> coordinates = indices.ints();
  const Dim* sizes = x.dims().data() + batch_axes;
  for (int64_t batch = 0, i = 0; batch < batches; ++batch) {
    for (const int64_t end = i + in_batch; i < end; ++i) {
      int64_t slice = batch;
      for (int k = 0; k < depth; ++k) {
        slice = slice * sizes[k] + normalize_index(coordinates[i * depth + k], sizes[k]);
      }
      places.starts[i] = slice * run;
    }
  }
  return places;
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
  Places places{indices.ints()};
  const int along = normalize_axis(axis, x.rank());
  const Dims& dims = indices.dims();
  Dims strides = strides_of(x.dims());
  const int64_t stride = std::exchange(strides[along], 0);
  const int64_t step = strides.back();
  const Dim size = x.dim(along);
  const Dim length = dims.back();
  Dims position(dims.size(), 0);
  for (int64_t first = 0, base = 0; first < indices.size(); first += length) {
    int64_t* row = &places.starts[first];
    for (int64_t i = 0; i < length; ++i) {
      row[i] = base + i * step + normalize_index(row[i], size) * stride;
    }
    for (int k = x.rank() - 2; k >= 0; --k) {
      base += strides[k];
      if (++position[k] < dims[k]) break;
      base -= std::exchange(position[k], 0) * strides[k];
    }
  }
  return places;
}

Tensor elements_at(const Tensor& x, const Places& places, const Dims& dims) {
  Tensor y = Tensor::allocate(x.dtype(), dims);
  const int64_t run = places.run;
  with_width(byte_width(x.dtype()), [&]<class T>(T) {
    const T* from = x.as<T>().data();
    T* to = y.as_mutable<T>().data();
    parallel_for(std::ssize(places.starts), run, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        if (run == 1) {
          to[i] = from[places.starts[i]];
        } else {
          std::copy_n(from + places.starts[i], run, to + i * run);
        }
      }
    });
  });
  return y;
}

}  // namespace assay
