#include "kernels/indexing/order.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/blocks.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {

void read_keys(const Tensor& x, int64_t first, std::span<int64_t> keys) {
  using Limits = std::numeric_limits<int64_t>;
  if (!is_float(x.dtype())) {
    x.read(first, keys);
    if (x.dtype() != DType::u64) return;
    for (int64_t& key : keys) key ^= Limits::min();
    return;
  }
  constexpr auto kInfinity = std::bit_cast<int64_t>(std::numeric_limits<double>::infinity());
  std::array<double, kBlockSize> values;
  for (size_t done = 0; done < keys.size(); done += kBlockSize) {
    const size_t count = std::min<size_t>(kBlockSize, keys.size() - done);
    vm::load(x, first + static_cast<int64_t>(done), std::span(values).first(count));
    for (size_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<int64_t>(values[i]);
      const int64_t magnitude = bits & Limits::max();
      const int64_t sign = bits >> 63;
      keys[done + i] = magnitude > kInfinity ? Limits::max() : (magnitude ^ sign) - sign;
    }
  }
}

void for_each_key_chunk(const Rows& rows, bool descending,
                        const std::function<void(int64_t, std::span<int64_t>)>& work) {
  const int64_t length = rows.length();
  const int64_t together = std::max<int64_t>(kBlockSize / length, 1);
  parallel_for(rows.count(), 4 * length, [&](int64_t first, int64_t last) {
    std::vector<int64_t> buffer(std::min(together, last - first) * length);
    for (int64_t row = first; row < last; row += together) {
      const auto keys = std::span(buffer).first(std::min(together, last - row) * length);
      read_keys(rows.elements(), row * length, keys);
      if (descending) std::transform(keys.begin(), keys.end(), keys.begin(), std::bit_not<>());
      work(row, keys);
    }
  });
}

Tensor rows_with_nan(const Tensor& x, int64_t axis, const Dims& dims) {
  const Tensor nans = is_float(x.dtype()) ? nan_mask(x) : Tensor();
  if (!nans) return {};
  const auto any = [](std::span<double> row) { return *std::max_element(row.begin(), row.end()); };
  const Shape one_a_row = reduced_shape(x.dims(), {axis}, true);
  return broadcast_to(Rows(nans, {axis}).reduce(DType::boolean, one_a_row.dims(), any), dims);
}

}  // namespace assay
