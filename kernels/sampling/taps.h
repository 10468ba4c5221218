// What every sampling operator shares: filters, tables of taps, and the measure of their noise.
//
// A runtime computes coordinates in float32. So a noise rule here samples again wherever such a
// coordinate may land, and takes the *reach*: the furthest that an honest result lies from the true
// one. That covers slopes, kinks and steps alike, and an exact coordinate adds nothing to it.
#pragma once

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "ir/tensor.h"

namespace assay {

constexpr double kFloatRoundoff = 0x1p-24;
/// A coordinate takes up to four roundings, and a result at its full reach scores this much.
constexpr double kSigmasInReach = 4;
/// No format says how interpolated integers round: runtimes round, truncate or use fixed point.
constexpr double kIntegerSigma = 0.2;

enum class Interpolation : uint8_t { nearest, linear, cubic };
std::string_view name_of(Interpolation interpolation);

struct Filter {
  Interpolation interpolation = Interpolation::nearest;
  double cubic_a = -0.75;

  int radius() const { return interpolation == Interpolation::cubic ? 2 : 1; }
  /// The linear or cubic weight of a cell at this distance.
  double weight(double distance) const;
  /// Roundoffs of a cell that reach the result whatever its weight: a + t·(b - a) rounds the
  /// difference, and the terms of the cubic polynomial reach 6 before they cancel.
  double leak() const { return interpolation == Interpolation::cubic ? 2 : 0.5; }
};

struct Tap {
  int64_t index;
  double weight;
  bool operator==(const Tap&) const = default;
};

/// One row of taps for each result.
class Taps {
 public:
  void add(int64_t index, double weight) { taps_.push_back({index, weight}); }
  void end_row() { starts_.push_back(taps_.size()); }
  void clear() {
    taps_.clear();
    starts_.resize(1);
  }

  int64_t rows() const { return std::ssize(starts_) - 1; }
  std::span<const Tap> operator[](int64_t row) const {
    return {taps_.data() + starts_[row], taps_.data() + starts_[row + 1]};
  }
  /// The same taps, with the magnitudes of their weights.
  Taps magnitudes() const;
  bool operator==(const Taps&) const = default;

 private:
  std::vector<Tap> taps_;
  std::vector<size_t> starts_{0};
};

/// Each position along `axis` is the weighted sum of a row of taps, or `fill` if that is empty.
Tensor weigh_along(const Tensor& x, int axis, const Taps& taps, double fill, DType dtype);
/// The same for rows of at most one tap, which is copied bit for bit.
Tensor copy_along(const Tensor& x, int axis, const Taps& taps, double fill);

/// 0 between two NaNs or equal infinities, and otherwise infinite unless both are finite.
inline double gap(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
}

/// Whether float32 holds `x` with bits to spare, so that short sums and products of it are exact.
bool is_short(double x);
bool all_finite(const Tensor& x);
/// As float32 if `x` is, and otherwise as doubles.
Tensor magnitudes_of(const Tensor& x);

/// Sigma from a reach, plus `extra`. No tensor gives none.
Tensor sigma_from_reach(const Tensor& reach, double extra = 0);
/// Marks the elements whose reach no sigma can state: an infinite one, or any at all for `dtype`
/// other than a float.
Tensor marks_from_reach(const Tensor& reach, DType dtype);
/// A tensor like `x` whose elements are all different and not 0.
Tensor distinct_like(const Tensor& x);

}  // namespace assay
