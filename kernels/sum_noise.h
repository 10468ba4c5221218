// The rounding error of sums, shared by every operator that has one inside.
#pragma once

#include <cmath>
#include <span>

#include "ir/tensor.h"

namespace assay {

/// Sigma of a `sum` of `count` terms in no special order, from the sum of their squares.
inline double unordered_sigma(double squares, double count, double sum, double u) {
  return u * std::sqrt(count * (squares / 6 + sum * sum / 9));
}

/// Sigma of a sum of `terms`, taken in the given order after `start`, with partial sums rounded at
/// unit roundoff `u`. Rules from norms assume terms in no special order; equal, sorted or periodic
/// terms break that, so this follows the real partial sums s: u·sqrt(sum of s²/3). Errors that do
/// not cancel show as the drift of a real float32 loop, sequential or in 16 lanes, and a quarter
/// of its largest drift counts if that is more.
double walked_sigma(std::span<const double> terms, double u, double start = 0);

/// The largest power of two that divides every element, or 0 if there is none within 2^bits of
/// the largest element. Sums of multiples of a grid are exact while they fit the significand.
/// Returns at once on ordinary data. A tensor of zeros has an infinite grid.
double common_grid(const Tensor& x, int bits);

}  // namespace assay
