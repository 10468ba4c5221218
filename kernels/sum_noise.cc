#include "kernels/sum_noise.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace assay {
namespace {

/// The largest distance of a float32 sum in `Lanes` lanes from the true one, along the way.
template <size_t Lanes>
double largest_drift(std::span<const double> terms, double start) {
  std::array<float, Lanes> rounded{static_cast<float>(start)};
  std::array<double, Lanes> exact{start};
  std::array<double, Lanes> largest{};
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t lane = i % Lanes;
    rounded[lane] = static_cast<float>(rounded[lane] + terms[i]);
    exact[lane] += terms[i];
    largest[lane] = std::max(largest[lane], std::abs(rounded[lane] - exact[lane]));
  }
  double total = 0;
  for (const double drift : largest) total += drift;
  return total;
}

}  // namespace

double walked_sigma(std::span<const double> terms, double u, double start) {
  double partial = start;
  double squares = 0;
  for (const double term : terms) {
    partial += term;
    squares += partial * partial;
  }
  const double drift = std::max(largest_drift<1>(terms, start), largest_drift<16>(terms, start));
  const double drift_in_roundoffs = std::isfinite(drift) ? drift * 0x1p24 : 0;
  return u * std::max(std::sqrt(squares / 3), drift_in_roundoffs / 4);
}

double common_grid(const Tensor& x, int bits) {
  double grid = std::numeric_limits<double>::infinity();
  double largest = 0;
  std::array<double, 256> block;
  for (int64_t first = 0; first < x.size(); first += block.size()) {
    const auto values = std::span(block).first(std::min<int64_t>(block.size(), x.size() - first));
    x.read(first, values);
    for (const double value : values) {
      if (value == 0) continue;
      const double magnitude = std::abs(value);
      const auto pattern = std::bit_cast<uint64_t>(magnitude);
      const bool is_power_of_two = pattern << 12 == 0;
      const double rest = is_power_of_two ? 0 : std::bit_cast<double>(pattern & (pattern - 1));
      if (!std::isfinite(value)) return 0;
      grid = std::min(grid, magnitude - rest);
      largest = std::max(largest, magnitude);
    }
    if (largest >= std::ldexp(grid, bits)) return 0;
  }
  return grid;
}

}  // namespace assay
