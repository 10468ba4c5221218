#include "kernels/sampling/taps.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/blocks.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

Tensor allocate_along(const Tensor& x, int axis, const Taps& taps, DType dtype) {
  Dims dims = x.dims();
  dims[axis] = taps.rows();
  return Tensor::allocate(dtype, dims);
}

void weigh_lines(const Tensor& x, Dim size, const Taps& taps, double fill, Tensor& y) {
  parallel_for(y.size() / taps.rows(), size + 4 * taps.rows(), [&](int64_t first, int64_t last) {
    std::vector<double> from(size);
    std::vector<double> to(taps.rows());
    for (int64_t line = first; line < last; ++line) {
      vm::load(x, line * size, from);
      for (int64_t i = 0; i < taps.rows(); ++i) {
        double sum = taps[i].empty() ? fill : 0;
        for (const Tap& tap : taps[i]) sum += tap.weight * from[tap.index];
        to[i] = sum;
      }
      vm::store(to, y, line * taps.rows());
    }
  });
}

void weigh_slices(const Tensor& x, Dim size, Dim inner, const Taps& taps, double fill, Tensor& y) {
  parallel_for(y.size() / inner, 4 * inner, [&](int64_t first, int64_t last) {
    std::array<double, kBlockSize> buffer;
    std::array<double, kBlockSize> sums;
    for (int64_t item = first; item < last; ++item) {
      const auto row = taps[item % taps.rows()];
      for (int64_t at = 0; at < inner; at += kBlockSize) {
        const auto count = static_cast<size_t>(std::min<int64_t>(kBlockSize, inner - at));
        vm::fill(row.empty() ? fill : 0, {sums.data(), count});
        for (const Tap& tap : row) {
          vm::load(x, (item / taps.rows() * size + tap.index) * inner + at, {buffer.data(), count});
          for (size_t i = 0; i < count; ++i) sums[i] += tap.weight * buffer[i];
        }
        vm::store({sums.data(), count}, y, item * inner + at);
      }
    }
  });
}

}  // namespace

std::string_view name_of(Interpolation interpolation) {
  constexpr std::string_view kNames[] = {"nearest", "linear", "cubic"};
  return kNames[static_cast<size_t>(interpolation)];
}

double Filter::weight(double distance) const {
  const double d = std::abs(distance);
  if (d >= radius()) return 0;
  if (interpolation != Interpolation::cubic) return 1 - d;
  // Keys's cubic in factors, so that it is exactly 0 at whole distances.
  return d < 1 ? (d - 1) * ((cubic_a + 2) * d * d - d - 1) : cubic_a * (d - 1) * (d - 2) * (d - 2);
}

Taps Taps::magnitudes() const {
  Taps result = *this;
  for (Tap& tap : result.taps_) tap.weight = std::abs(tap.weight);
  return result;
}

Tensor weigh_along(const Tensor& x, int axis, const Taps& taps, double fill, DType dtype) {
  Tensor y = allocate_along(x, axis, taps, dtype);
  const Dim inner = product(x.dims(), axis + 1);
  if (inner == 1) {
    weigh_lines(x, x.dim(axis), taps, fill, y);
  } else {
    weigh_slices(x, x.dim(axis), inner, taps, fill, y);
  }
  return y;
}

Tensor copy_along(const Tensor& x, int axis, const Taps& taps, double fill) {
  Tensor y = allocate_along(x, axis, taps, x.dtype());
  const Tensor filler =
      x.dtype() == DType::string ? Tensor::from_strings({}, {""}) : Tensor::scalar(x.dtype(), fill);
  const Dim inner = product(x.dims(), axis + 1);
  const Dim count = taps.rows();
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = taps[i].empty() ? -1 : taps[i][0].index * inner;
  with_width(byte_width(x.dtype()), [&]<class T>(T) {
    const T outside = filler.as<T>()[0];
    parallel_for(product(x.dims(), 0, axis), count * inner, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const T* from = x.as<T>().data() + line * x.dim(axis) * inner;
        T* to = y.as_mutable<T>().data() + line * count * inner;
        for (const int64_t offset : offsets) {
          if (offset < 0) {
            to = std::fill_n(to, inner, outside);
          } else if (inner == 1) {
            *to++ = from[offset];
          } else {
            to = std::copy_n(from + offset, inner, to);
          }
        }
      }
    });
  });
  return y;
}

bool is_short(double x) { return std::countr_zero(std::bit_cast<uint64_t>(x)) >= 53 - 20; }

bool all_finite(const Tensor& x) {
  return !is_float(x.dtype()) || all_blocks({&x, 1}, x.dims(), [](const RealBlocks& blocks) {
    double found = 0;
    for (const double value : blocks.in[0]) found = value - value == 0 ? found : 1;
    return found == 0;
  });
}

Tensor magnitudes_of(const Tensor& x) {
  const DType dtype = x.dtype() == DType::f32 ? DType::f32 : DType::f64;
  return map_elements(
      dtype, [](double value) { return std::abs(value); }, x);
}

Tensor sigma_from_reach(const Tensor& reach, double extra) {
  if (!reach) return {};
  return map_elements(
      DType::f64, [extra](double distance) { return distance / kSigmasInReach + extra; }, reach);
}

Tensor marks_from_reach(const Tensor& reach, DType dtype) {
  if (!reach || dtype == DType::string) return {};
  const double bar = is_float(dtype) ? highest(DType::f64) : 0;
  return unless_empty(map_elements(
      DType::boolean, [bar](double distance) { return !(distance <= bar); }, reach));
}

Tensor distinct_like(const Tensor& x) {
  Tensor result = Tensor::allocate(DType::f64, x.dims());
  const auto values = result.as_mutable<double>();
  std::iota(values.begin(), values.end(), 1.0);
  return result;
}

}  // namespace assay
