// Resizing, one axis at a time from a table of taps.
#pragma once

#include "ir/op.h"
#include "kernels/sampling/taps.h"

namespace assay {

/// Where result i lies in the input. The scale is the result's size over the input's, unless given.
enum class Coordinates : uint8_t {
  asymmetric,            // i / scale
  centres,               // (i + 1/2) / scale
  half_pixel,            // (i + 1/2) / scale - 1/2
  half_pixel_or_first,   // the same, but 0 if there is one result
  half_pixel_symmetric,  // the same, moved so that the middles of input and result meet
  align_corners,         // evenly from the first cell to the last
  crop,                  // evenly across a region; outside the input is `fill`
};

/// Which cell is nearest to a coordinate.
enum class Nearest : uint8_t { half_down, half_up, floor, ceil, ceil_if_shrinking_else_floor };

/// How sizes are met: each by its own scale, or all by the least or the greatest of those.
enum class Fit : uint8_t { stretch, inside, cover };

/// Operands: x; integer sizes or float scales, one for each of `axes`; and for `crop`, the starts
/// and then the ends of the region, from 0 to 1. Nearest sampling copies elements of any type. The
/// others give floats, from integers too.
struct Resample {
  static constexpr std::string_view kName = "resample";
  Dims axes;
  Filter filter;
  Coordinates coordinates = Coordinates::half_pixel;
  Nearest nearest = Nearest::half_down;
  Fit fit = Fit::stretch;
  bool antialias = false;        // stretch the filter when shrinking
  bool exclude_outside = false;  // drop cells past the edge, instead of repeating the edge
  /// The true coordinates are float32 products with a float32 step, as TensorFlow's are.
  bool float32_coordinates = false;
  double fill = 0;
  /// If not 0, weights come from a table with this many entries from one cell to the next.
  double table_entries = 0;

  bool copies() const { return filter.interpolation == Interpolation::nearest; }

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
