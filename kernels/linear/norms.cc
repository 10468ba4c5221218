#include "kernels/linear/norms.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/norms.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::linear::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using NormTag = hn::CappedTag<double, kWidestVector>;
constexpr int64_t kNormLanes = hn::MaxLanes(NormTag());
constexpr int64_t kNormRun = 512;

/// Sums in a fixed number of lanes, however wide the vectors are.
double squares_along(const Source& row, int64_t count) {
  constexpr int64_t kSums = 16;
  const NormTag d;
  HWY_ALIGN double run[kNormRun];
  HWY_ALIGN double sums[kSums] = {};
  for (int64_t first = 0; first < count; first += kNormRun) {
    const int64_t n = std::min(kNormRun, count - first);
    widen_block(row.from(0, first), 1, n, run, 0);
    for (int64_t j = n; j % kSums != 0; ++j) run[j] = 0;
    for (int64_t j = 0; j < n; j += kSums) {
#pragma GCC unroll 16
      for (int64_t v = 0; v < kSums; v += kNormLanes) {
        const auto x = hn::Load(d, run + j + v);
        hn::Store(hn::Add(hn::Load(d, sums + v), hn::Mul(x, x)), d, sums + v);
      }
    }
  }
  for (int64_t half = kSums / 2; half > 0; half /= 2) {
    for (int64_t v = 0; v < half; ++v) sums[v] += sums[v + half];
  }
  return sums[0];
}

void squares_of_rows(const Source& matrix, int64_t rows, int64_t columns, double* to) {
  if (matrix.column_step == 1 && columns >= 16) {
    for (int64_t i = 0; i < rows; ++i) to[i] = squares_along(matrix.from(i, 0), columns);
    return;
  }
  constexpr int64_t kBand = 4;
  HWY_ALIGN double run[kBand][kNormRun];
  if (columns == 0) std::fill_n(to, rows, 0.0);
  for (int64_t j = 0; j < columns; j += kBand) {
    const int64_t band = std::min(kBand, columns - j);
    for (int64_t first = 0; first < rows; first += kNormRun) {
      const int64_t n = std::min(kNormRun, rows - first);
      widen_block(matrix.from(first, j).transposed(), band, n, run[0], kNormRun);
      if (j == 0) std::fill_n(to + first, n, 0.0);
      for (int64_t b = 0; b < band; ++b) {
        for (int64_t i = 0; i < n; ++i) to[first + i] += run[b][i] * run[b][i];
      }
    }
  }
}

template <class D>
HWY_INLINE auto load_line(D d, const Line& line, int64_t i) {
  return line.step == 0 ? hn::Set(d, *line.data) : hn::LoadU(d, line.data + i);
}

/// A square root within 5e-6, which is ample for sigma and costs a third of the exact one. Halving
/// the bits of x halves its exponent, which gives 1/sqrt(x) within 4%; two Newton steps follow.
template <class D, class V>
HWY_INLINE V rough_sqrt(D d, V x) {
  const hn::RebindToUnsigned<D> bits;
  const V half = hn::Mul(x, hn::Set(d, 0.5));
  V inverse = hn::BitCast(
      d, hn::Sub(hn::Set(bits, 0x5fe6eb5000000000), hn::ShiftRight<1>(hn::BitCast(bits, x))));
#pragma GCC unroll 2
  for (int step = 0; step < 2; ++step) {
    inverse = hn::Mul(inverse, hn::Sub(hn::Set(d, 1.5), hn::Mul(hn::Mul(half, inverse), inverse)));
  }
  return hn::Mul(x, inverse);
}

/// `count` is at least one vector. The last vector overlaps its neighbour.
template <class D>
HWY_INLINE bool norm_rule_lanes(D d, const NormRun run, int64_t count, double* to) {
  const auto constant = [&](double x) HWY_ATTR { return hn::Set(d, x); };
  const auto gain_of_bias = [&](auto depth) HWY_ATTR {
    return hn::Add(constant(1), hn::Mul(hn::Sqrt(depth), constant(0.5)));
  };
  auto gain = gain_of_bias(constant(*run.depth.data));
  auto total = hn::Zero(d);
  constexpr int64_t kLanes = hn::MaxLanes(D());
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t i = std::min(next, count - kLanes);
    const auto depth = load_line(d, run.depth, i);
    if (run.depth.step != 0) gain = gain_of_bias(depth);
    const auto y = hn::Abs(hn::LoadU(d, run.y + i));
    const auto walk =
        hn::Mul(hn::Mul(load_line(d, run.a, i), load_line(d, run.b, i)), constant(1.0 / 6));
    const auto climb = hn::Mul(hn::Mul(hn::Mul(y, y), depth), constant(1.0 / 9));
    const auto sums = hn::Add(rough_sqrt(d, hn::Add(walk, climb)),
                              hn::Mul(hn::Abs(load_line(d, run.bias, i)), gain));
    const auto sigma =
        hn::Add(hn::Mul(sums, constant(run.accumulate)), hn::Mul(y, constant(run.store)));
    hn::StoreU(sigma, d, to + i);
    total = hn::Add(total, sigma);
  }
  return hn::AllTrue(d, hn::IsFinite(total));
}

bool norm_rule_run(const NormRun& run, int64_t count, double* to) {
  if (count >= kNormLanes) return norm_rule_lanes(NormTag(), run, count, to);
  return norm_rule_lanes(hn::CappedTag<double, 1>(), run, count, to);
}

}  // namespace assay::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::linear {

HWY_EXPORT(squares_of_rows);
void row_squares(const Source& matrix, int64_t rows, int64_t columns, double* to) {
  HWY_DYNAMIC_DISPATCH(squares_of_rows)(matrix, rows, columns, to);
}

HWY_EXPORT(norm_rule_run);
bool norm_rule(const NormRun& run, std::span<double> sigma) {
  return HWY_DYNAMIC_DISPATCH(norm_rule_run)(run, std::ssize(sigma), sigma.data());
}

}  // namespace assay::linear
#endif
