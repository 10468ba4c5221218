#include "kernels/reduction/reduce.h"

#include <cmath>
#include <limits>

#include "kernels/blocks.h"
#include "kernels/parallel.h"
#include "kernels/reduction/row_sum.h"
#include "kernels/reduction/rows.h"

namespace assay {
namespace {

double reduce_reals(Reduction reduction, std::span<const double> row) {
  const auto fold = [&](double start, auto combine) {
    return std::accumulate(row.begin(), row.end(), start, combine);
  };
  switch (reduction) {
    case Reduction::sum:
      return sum_of(row);
    case Reduction::mean:
      return sum_of(row) / static_cast<double>(row.size());
    case Reduction::product:
      return fold(1, std::multiplies<>());
    case Reduction::max:
      return fold(-HUGE_VAL, [](double a, double b) { return b > a || std::isnan(b) ? b : a; });
    case Reduction::min:
      return fold(HUGE_VAL, [](double a, double b) { return b < a || std::isnan(b) ? b : a; });
  }
  return 0;
}

int64_t reduce_integers(Reduction reduction, std::span<const int64_t> row, DType type) {
  const auto fold = [&](uint64_t start, auto combine) {
    return static_cast<int64_t>(std::accumulate(row.begin(), row.end(), start, combine));
  };
  const auto less = [&](int64_t a, int64_t b) {
    return type == DType::u64 ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
  };
  switch (reduction) {
    case Reduction::sum:
      return fold(0, std::plus<uint64_t>());
    case Reduction::mean:
      return row.empty() ? 0 : fold(0, std::plus<uint64_t>()) / std::ssize(row);
    case Reduction::product:
      return fold(1, std::multiplies<uint64_t>());
    case Reduction::max:
      return row.empty() ? Tensor::scalar(type, lowest(type)).int_at(0)
                         : *std::max_element(row.begin(), row.end(), less);
    case Reduction::min:
      return row.empty() ? Tensor::scalar(type, highest(type)).int_at(0)
                         : *std::min_element(row.begin(), row.end(), less);
  }
  return 0;
}

bool picks_an_element(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::min;
}

}  // namespace

std::string Reduce::attributes() const {
  constexpr const char* kNames[] = {"sum", "mean", "product", "max", "min"};
  return fmt::format("{}, axes={}{}", kNames[static_cast<size_t>(reduction)], list_text(axes),
                     keep_axes ? ", keep_axes" : "");
}

Type Reduce::infer(Operands in) const {
  require(in[0].dtype != DType::string, "cannot reduce {}", in[0]);
  return {compute_type(in[0].dtype), reduced_shape(in[0].shape, axes, keep_axes)};
}

Tensor Reduce::eval(const Call& call) const {
  const Rows rows(call.in[0], axes);
  const Type& out = call.out[0];
  if (is_float(out.dtype)) {
    return rows.reduce(out.dtype, out.dims(),
                       [&](std::span<double> row) { return reduce_reals(reduction, row); });
  }
  Tensor y = call.allocate();
  parallel_for(rows.count(), rows.length(), [&](int64_t first, int64_t last) {
    std::vector<int64_t> row(rows.length());
    for (int64_t i = first; i < last; ++i) {
      rows.elements().read(i * rows.length(), row);
      const int64_t result = reduce_integers(reduction, row, out.dtype);
      y.write(i, std::span(&result, 1));
    }
  });
  return y;
}

Tensor Reduce::noise(const Call& call, const Tensor& y, const Noise& target) const {
  if (picks_an_element(reduction)) return {};
  const Rows rows(call.in[0], axes);
  const auto count = static_cast<double>(rows.length());
  if (reduction == Reduction::product) {
    const auto is_whole = [&](double value) { return value == std::trunc(value); };
    // Each factor adds a relative error. Small products of whole numbers, such as sizes, have none.
    return rows.reduce(DType::f64, y.dims(), [&](std::span<double> row) {
      const double result = std::abs(reduce_reals(reduction, row));
      if (result * target.store < 1 && std::all_of(row.begin(), row.end(), is_whole)) return 0.0;
      return result * (target.accumulate * std::sqrt(count / 3) + target.store);
    });
  }
  const int64_t divisor = reduction == Reduction::mean ? rows.length() : 1;
  const auto largest_absolute_sum = [&] {
    const auto absolute_sum = [](std::span<double> row) {
      for (double& term : row) term = std::abs(term);
      return sum_of(row);
    };
    return reduce_reals(Reduction::max, rows.reduce(DType::f64, y.dims(), absolute_sum).doubles());
  };
  if (sums_are_exact(call.in[0], divisor, target, largest_absolute_sum)) return {};
  return rows.reduce(DType::f64, y.dims(), [&](std::span<double> row) {
    return (sum_sigma(row, target) + target.store * std::abs(sum_of(row))) /
           static_cast<double>(divisor);
  });
}

Tensor Reduce::undefined(const Call& call, const Tensor& y) const {
  const bool is_mean_of_nothing = reduction == Reduction::mean && call.in[0].size() == 0;
  if (is_mean_of_nothing) {
    return map_elements(
        DType::boolean, [](double) { return true; }, y);
  }
  return picks_an_element(reduction) ? nan_mask(y) : Tensor();
}

}  // namespace assay
