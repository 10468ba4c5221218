#include "kernels/reduction/rows.h"

#include <algorithm>

#include "kernels/blocks.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {

Rows::Rows(const Tensor& x, const Dims& axes) : order_(axis_range(0, x.rank())) {
  const Dims reduced = normalize_axes(axes, x.rank());
  std::stable_partition(order_.begin(), order_.end(), [&](int64_t axis) {
    return std::find(reduced.begin(), reduced.end(), axis) == reduced.end();
  });
  elements_ = transposed(x, order_);
  const int kept = x.rank() - static_cast<int>(reduced.size());
  count_ = product(elements_.dims(), 0, kept);
  length_ = product(elements_.dims(), kept);
}

void Rows::for_each_chunk(const std::function<void(int64_t, std::span<double>)>& work) const {
  const int64_t together = std::max<int64_t>(kBlockSize / std::max<int64_t>(length_, 1), 1);
  parallel_for(count_, 4 * length_ + 4, [&](int64_t first, int64_t last) {
    std::vector<double> buffer(std::min(together, last - first) * length_);
    for (int64_t row = first; row < last; row += together) {
      const auto chunk = std::span(buffer).first(std::min(together, last - row) * length_);
      vm::load(elements_, row * length_, chunk);
      work(row, chunk);
    }
  });
}

Tensor Rows::reduce(DType dtype, const Dims& dims,
                    const std::function<double(std::span<double>)>& combine) const {
  if (length_ == 0) return broadcast_to(Tensor::scalar(dtype, combine({})), dims);
  Tensor y = Tensor::allocate(dtype, dims);
  for_each_chunk([&](int64_t first, std::span<double> chunk) {
    const int64_t rows = std::ssize(chunk) / length_;
    for (int64_t row = 0; row < rows; ++row) {
      chunk[row] = combine(chunk.subspan(row * length_, length_));
    }
    vm::store(chunk.first(rows), y, first);
  });
  return y;
}

Tensor Rows::map(DType dtype, const std::function<void(std::span<double>)>& change) const {
  Tensor y = Tensor::allocate(dtype, elements_.dims());
  if (length_ == 0) return restore(y);
  for_each_chunk([&](int64_t first, std::span<double> chunk) {
    change(chunk);
    vm::store(chunk, y, first * length_);
  });
  return restore(y);
}

Tensor Rows::restore(const Tensor& ordered) const {
  Dims inverse(order_.size());
  for (int64_t i = 0; i < std::ssize(order_); ++i) inverse[order_[i]] = i;
  return transposed(ordered, inverse);
}

Shape reduced_shape(const Shape& shape, const Dims& axes, bool keep_axes) {
  if (!shape.has_rank()) return {};
  const Dims reduced = normalize_axes(axes, shape.rank());
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_reduced = std::find(reduced.begin(), reduced.end(), axis) != reduced.end();
    if (keep_axes || !is_reduced) dims.push_back(is_reduced ? 1 : shape.dim(axis));
  }
  return dims;
}

}  // namespace assay
