// One axis of a `Resample`: its coordinates, how far float32 can move them, and their taps.
#pragma once

#include "kernels/sampling/resample.h"

namespace assay {

struct ResampledAxis {
  int axis = 0;
  Dim size = 0;   // of the input
  Dim count = 0;  // of the result
  // The scale is to / from. Kept apart, they give a coordinate in one rounding, so ties stay ties.
  double from = 1;
  double to = 1;
  bool is_scale_given = false;
  double start = 0;  // of the region
  double end = 1;

  bool changes_nothing() const { return count == size && from == to && start == 0 && end == 1; }

  /// Where result `i` lies in the input.
  double coordinate(const Resample& op, int64_t i) const;
  /// The true taps.
  Taps taps(const Resample& op) const;
  /// Every other table that bounds what an honest runtime may use.
  std::vector<Taps> other_taps(const Resample& op) const;
  /// Weights that take the magnitudes of the input to the sigma of the arithmetic.
  Taps rounding_taps(const Resample& op, double u) const;
};

/// The axes that a call changes.
std::vector<ResampledAxis> resampled_axes(const Resample& op, const Call& call);

}  // namespace assay
