#include "interpreter/operand_rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/random.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

constexpr uint64_t kExponentBits = uint64_t{0x7ff} << 52;

/// The power of two at or below |x|.
double binade_floor(double x) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(x) & kExponentBits);
}

/// A format's constants, looked up once.
struct Grid {
  explicit Grid(const NarrowFormat& format)
      : u(format.roundoff()),
        least(smallest_normal(format.has_range_of_f32 ? DType::f32 : format.type)) {}
  double spacing(double x) const { return 2 * u * std::max(binade_floor(x), least); }

  double u;
  double least;
};

template <class ToWhole>
Tensor on_grid(const NarrowFormat& format, const Tensor& x, ToWhole to_whole) {
  const auto snap = [grid = Grid(format), to_whole](double value) {
    const double step = grid.spacing(value);
    return std::isfinite(value) ? to_whole(value / step) * step : value;
  };
  return map_elements(DType::f32, snap, x);
}

}  // namespace

std::optional<NarrowFormat> NarrowFormat::of_factors(const Precision& precision, DType declared) {
  if (is_half(precision.type_for(declared))) return NarrowFormat{precision.type_for(declared)};
  if (precision.is_tf32 && declared == DType::f32) return NarrowFormat{DType::f16, true};
  return std::nullopt;
}

double NarrowFormat::spacing(double x) const { return Grid(*this).spacing(x); }

Tensor NarrowFormat::rounded(const Tensor& x) const {
  // Adding this leaves no fraction, so the sum rounds to the nearest even whole number.
  constexpr double kShift = 0x1.8p52;
  return on_grid(*this, x, [](double steps) { return steps + kShift - kShift; });
}

Tensor NarrowFormat::truncated(const Tensor& x) const {
  return on_grid(*this, x, [](double steps) { return std::trunc(steps); });
}

Tensor NarrowFormat::moved(const Tensor& x, double amplitude, uint64_t seed,
                           bool spares_exact) const {
  const Grid grid(*this);
  const auto is_held = [&](const RealBlocks& blocks) {
    return std::ranges::all_of(blocks.in[0], [&](double value) {
      const double steps = value / grid.spacing(value);
      return !std::isfinite(value) || steps == std::trunc(steps);
    });
  };
  if (spares_exact && all_blocks({&x, 1}, x.dims(), is_held)) return x;
  const auto move = [&, largest = highest(DType::f32)](double value) {
    const double size = std::abs(value);
    if (!std::isfinite(value)) return value;
    // A subnormal may be flushed, which four such moves reach.
    const double share = amplitude * (size < grid.least ? 0.25 : grid.u / 2);
    const bool grows = (scramble(std::bit_cast<uint64_t>(size) ^ seed) & 1) != 0;
    return std::clamp(value * (1 + (grows ? share : -share)), -largest, largest);
  };
  return map_elements(DType::f32, move, x);
}

}  // namespace assay
