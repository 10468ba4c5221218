#include "kernels/indexing/gather.h"

#include <algorithm>

#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"

namespace assay {

std::string Gather::attributes() const {
  if (batch_axes == 0) return fmt::format("axis={}", axis);
  return fmt::format("axis={}, batch_axes={}", axis, batch_axes);
}

Type Gather::infer(Operands in) const {
  const Type& x = in[0];
  const Type& indices = in[1];
  require(is_integer(indices.dtype), "indices must be integers, not {}", indices);
  if (!x.shape.has_rank() || !indices.shape.has_rank()) return {x.dtype};
  const int along = normalize_axis(axis, x.rank());
  require(batch_axes >= 0 && batch_axes <= std::min(along, indices.rank()),
          "cannot pair {} axes of {} and {}", batch_axes, x, indices);
  Dims dims(x.dims().begin(), x.dims().begin() + along);
  for (int i = 0; i < batch_axes; ++i) {
    require(may_equal(dims[i], indices.dim(i)), "{} and {} differ on axis {}", x, indices, i);
  }
  dims.insert(dims.end(), indices.dims().begin() + batch_axes, indices.dims().end());
  dims.insert(dims.end(), x.dims().begin() + along + 1, x.dims().end());
  return {x.dtype, dims};
}

Tensor Gather::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  const int along = normalize_axis(axis, x.rank());
  const Dim size = x.dim(along);
  Tensor y = call.allocate();
  if (y.size() == 0) return y;
  std::vector<int64_t> indices = call.in[1].ints();
  for (int64_t& index : indices) index = normalize_index(index, size);

  const int64_t count = product(call.in[1].dims(), batch_axes);
  const int64_t rows_in_batch = product(x.dims(), batch_axes, along);
  const int64_t inner = product(x.dims(), along + 1);
  with_width(byte_width(x.dtype()), [&]<class T>(T) {
    parallel_for(y.size() / inner, inner, [&](int64_t first, int64_t last) {
      for (int64_t item = first; item < last;) {
        const int64_t row = item / count;
        const T* from = x.as<T>().data() + row * size * inner;
        const int64_t* index = &indices[row / rows_in_batch * count + item % count];
        T* to = y.as_mutable<T>().data();
        for (const int64_t end = std::min(last, (row + 1) * count); item < end; ++item, ++index) {
          if (inner == 1) {
            to[item] = from[*index];
          } else {
            std::copy_n(from + *index * inner, inner, to + item * inner);
          }
        }
      }
    });
  });
  return y;
}

}  // namespace assay
