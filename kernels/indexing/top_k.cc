#include "kernels/indexing/top_k.h"

#include <algorithm>
#include <cmath>

#include "kernels/indexing/order.h"
#include "kernels/indexing/places.h"
#include "kernels/movement/strided_copy.h"

namespace assay {
namespace {

using Ranked = std::pair<int64_t, int64_t>;  // a key and its position

/// Leaves the `k` smallest in `best`, in order. Candidates gather until there are 2k, and the cut
/// that follows raises the bar: linear time, and one comparison for most keys.
void select_smallest(std::span<const int64_t> keys, int64_t k, std::vector<Ranked>& best) {
  const auto cut = [&] {
    std::nth_element(best.begin(), best.begin() + k - 1, best.end());
    best.resize(k);
    return best.back().first;
  };
  best.clear();
  for (int64_t i = 0; i < k; ++i) best.emplace_back(keys[i], i);
  int64_t bar = *std::max_element(keys.begin(), keys.begin() + k);
  for (int64_t i = k; i < std::ssize(keys); ++i) {
    if (keys[i] >= bar) continue;
    best.emplace_back(keys[i], i);
    if (std::ssize(best) == 2 * k) bar = cut();
  }
  cut();
  std::sort(best.begin(), best.end());
}

}  // namespace

std::string TopK::attributes() const {
  return fmt::format("{}, axis={}{}{}", largest ? "largest" : "smallest", axis,
                     gives_positions ? ", positions" : "", any_order ? ", any_order" : "");
}

Type TopK::infer(Operands in) const {
  const Type& x = in[0];
  require(x.dtype != DType::string, "cannot rank {}", x);
  const MaybeInts k = in[1].shape.is_known() ? in[1].maybe_ints() : MaybeInts(1);
  require(k.size() == 1, "k must be one number, not {}", in[1]);
  const DType dtype = gives_positions ? DType::i64 : x.dtype;
  if (!x.shape.has_rank()) return {dtype};
  Dims dims = x.dims();
  Dim& size = dims[normalize_axis(axis, x.rank())];
  const int64_t count = k[0].value_or(0);
  require(count >= 0 && (size == kUnknown || count <= size),
          "cannot take {} elements along axis {} of {}", count, axis, x);
  size = k[0].value_or(kUnknown);
  return {dtype, dims};
}

Tensor TopK::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  if (product(call.out[0].dims()) == 0) return call.allocate();
  const Rows rows(x, {axis});
  const int64_t k = call.out[0].dim(axis);
  Dims dims = rows.elements().dims();
  dims.back() = k;
  Tensor by_row = Tensor::allocate(DType::i64, dims);
  for_each_key_chunk(rows, largest, [&](int64_t first_row, std::span<int64_t> keys) {
    std::vector<Ranked> best;
    best.reserve(2 * k);
    int64_t* to = by_row.as_mutable<int64_t>().data() + first_row * k;
    for (; !keys.empty(); keys = keys.subspan(rows.length())) {
      select_smallest(keys.first(rows.length()), k, best);
      for (const Ranked& one : best) *to++ = one.second;
    }
  });
  Tensor positions = rows.restore(by_row);
  if (gives_positions) return positions;
  return elements_at(x, places_along(x, positions, axis), positions.dims());
}

// In any order, a place may hold any of the k elements. The furthest of them scores 4, the most
// that honest results do.
Tensor TopK::noise(const Call& /*call*/, const Tensor& y, const Noise& /*target*/) const {
  if (!any_order) return {};
  const Rows rows(y, {axis});
  return rows.map(DType::f64, [&](std::span<double> chunk) {
    for (; !chunk.empty(); chunk = chunk.subspan(rows.length())) {
      const double first = chunk[0];
      const double last = chunk[rows.length() - 1];
      for (double& value : chunk.first(rows.length())) {
        value = std::max(std::abs(value - first), std::abs(value - last)) / 4;
      }
    }
  });
}

Tensor TopK::undefined(const Call& call, const Tensor& y) const {
  if (any_order && y.dim(axis) > 1) {
    const std::vector<double> values = y.doubles();
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (!is_float(y.dtype()) || !std::all_of(values.begin(), values.end(), is_finite)) {
      return broadcast_to(Tensor::scalar(DType::boolean, 1), y.dims());
    }
  }
  return rows_with_nan(call.in[0], axis, y.dims());
}

}  // namespace assay
