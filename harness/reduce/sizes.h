// The places in a small model that hold a size, and which of them must change together.
//
// No operator's rule is written again here: a change is valid if the reference still runs.
#pragma once

#include "harness/specimen.h"

namespace assay::reducing {

/// An axis of an input or a constant, or a number in a short constant or in an attribute.
struct Site {
  enum class Kind : uint8_t { axis, element, attribute };
  Kind kind = Kind::axis;
  std::string name;
  int position = 0;
  int node = kNone;  // of an attribute

  auto operator<=>(const Site&) const = default;
};

/// Takes `count` of the `size` cells of the first site's axis, from `start`. The other sites hold
/// `size` too, or a multiple, and shrink alike.
struct Crop {
  std::vector<Site> sites;
  Dim size = 0;
  Dim count = 0;
  Dim start = 0;
};

/// The axes of the inputs, then those of the constants.
std::vector<Site> axes_of(const Specimen& specimen);
Dim size_at(const Specimen& specimen, const Site& site);

/// Throws if the result is no valid model.
Specimen cropped(Specimen specimen, const Crop& crop);

/// The crop of `axis` to the fewest cells, but at least `least`, that leaves the model valid, with
/// the fewest other sites. Nothing if the axis cannot shrink.
std::optional<Crop> plan_crop(const Specimen& specimen, const Site& axis, Dim least);

}  // namespace assay::reducing
