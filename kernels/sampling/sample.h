// Sampling at points that a tensor gives.
#pragma once

#include "ir/op.h"
#include "kernels/sampling/taps.h"

namespace assay {

enum class GridUnits : uint8_t {
  cells,    // cell i lies at i
  centres,  // -1 and 1 are the centres of the outermost cells
  edges,    // -1 and 1 are their outer edges
};

/// What lies outside the input. Mirrors stand at -1 and 1.
enum class Outside : uint8_t { zeros, border, reflection };

/// Operands: x [batch, channels, d spatial axes] and points [batch, ..., d], whose coordinates run
/// from the last axis of x to the first. Gives [batch, channels, ...]. Nearest sampling rounds ties
/// to even, and copies elements of any type. The others give floats, from integers too.
struct Sample {
  static constexpr std::string_view kName = "sample";
  Filter filter;
  GridUnits units = GridUnits::cells;
  Outside outside = Outside::zeros;

  bool copies() const { return filter.interpolation == Interpolation::nearest; }

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
