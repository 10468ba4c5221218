#include "compare/spread.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/blocks.h"

namespace assay {
namespace {

constexpr int64_t kFewestToPool = 32;
constexpr size_t kBinades = 2048;
// Of the largest element. Float32 rounding stays below this, and one level in 4,096 does not.
constexpr double kFlipsShowAbove = 0x1p-12;

size_t binade_of(double value) { return std::bit_cast<uint64_t>(value) >> 52 & (kBinades - 1); }

}  // namespace

void Spread::add(const Tensor& shadow, bool is_probe) {
  const Tensor flat = flattened(shadow);
  if (shadow.dims() != truth_.dims() || flat.size() != flat_.size()) return;
  squares_.resize(flat_.size());
  furthest_.resize(flat_.size());
  is_varied_.resize(flat_.size());
  ++(is_probe ? probes_ : shadows_);
  all_blocks(std::array{flat_, flat}, flat_.dims(), [&](const RealBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const double y = blocks.in[0][i];
      const double moved = blocks.in[1][i];
      double distance = std::abs(moved - y);
      if (!std::isfinite(distance)) {
        distance = moved == y || (std::isnan(moved) && std::isnan(y)) ? 0 : HUGE_VAL;
      }
      double& furthest = furthest_[blocks.first + i];
      if (distance != furthest && distance > 0 && furthest > 0) is_varied_[blocks.first + i] = 1;
      furthest = std::max(furthest, distance);
      if (!is_probe) squares_[blocks.first + i] += distance * distance;
    }
    return true;
  });
}

Envelope Spread::envelope(bool mixes_flips) const {
  if (furthest_.empty()) return {};
  const std::vector<double> y = flat_.doubles();
  std::vector<double> pooled(kBinades);
  std::vector<int64_t> members(kBinades);
  for (size_t i = 0; i < y.size(); ++i) {
    if (std::isinf(squares_[i])) continue;
    pooled[binade_of(y[i])] += squares_[i];
    ++members[binade_of(y[i])];
  }
  // A quantized element moves only if it lies at a step, which says nothing about its like.
  const bool is_continuous = is_float(flat_.dtype()) && bit_width(flat_.dtype()) >= 16;
  for (size_t binade = 0; binade < kBinades; ++binade) {
    const auto count = static_cast<double>(members[binade]);
    pooled[binade] = is_continuous && members[binade] >= kFewestToPool ? pooled[binade] / count : 0;
  }

  Envelope envelope{Tensor::allocate(DType::f64, flat_.dims()),
                    Tensor::allocate(DType::boolean, flat_.dims())};
  double anywhere = 0;
  if (mixes_flips) {
    double largest = 0;
    for (size_t i = 0; i < y.size(); ++i) {
      if (std::isfinite(y[i])) largest = std::max(largest, std::abs(y[i]));
      if (std::isfinite(furthest_[i])) anywhere = std::max(anywhere, furthest_[i]);
    }
    const double rounding = std::max(kFlipsShowAbove, 64 * unit_roundoff(flat_.dtype()));
    if (anywhere < rounding * largest) anywhere = 0;
  }
  const double samples = std::max(shadows_, 1);
  for (size_t i = 0; i < y.size(); ++i) {
    const bool is_one_flip = probes_ > 0 && !mixes_flips && is_varied_[i] == 0;
    const double own = is_one_flip ? 0 : squares_[i];
    const double typical = std::sqrt(std::max(own, pooled[binade_of(y[i])]) / samples);
    const bool is_open = std::isinf(furthest_[i]);
    envelope.sigma.as_mutable<double>()[i] =
        is_open ? 0 : std::max(typical, std::max(furthest_[i], anywhere) / (kScoreLimit - 1));
    envelope.open.as_mutable<uint8_t>()[i] = is_open ? 1 : 0;
  }
  envelope.open = unless_empty(envelope.open);
  return envelope;
}

}  // namespace assay
