// A plain sum and its noise, for the operators that reduce rows.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "ir/op.h"
#include "kernels/sum_noise.h"

namespace assay {

/// In index order.
inline double sum_of(std::span<const double> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

/// The error of the partial sums, without that of storing the result.
inline double sum_sigma(std::span<const double> terms, const Noise& target) {
  const double squares = std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0);
  const double sigma =
      unordered_sigma(squares, static_cast<double>(terms.size()), sum_of(terms), target.accumulate);
  return target.walk ? std::max(sigma, walked_sigma(terms, target.accumulate)) : sigma;
}

/// Whether sums of elements of `x` whose magnitudes add up to at most `largest()` are exact in any
/// order, and stay so when divided by `divisor`.
template <class Largest>
bool sums_are_exact(const Tensor& x, int64_t divisor, const Noise& target, Largest largest) {
  if (target.then_scaled || (divisor & (divisor - 1)) != 0) return false;
  const int bits = significand_bits(target.type);
  const double grid = common_grid(x, bits);
  return grid > 0 && largest() < std::ldexp(grid, bits);
}

}  // namespace assay
