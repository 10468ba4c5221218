// What a backend at a lower precision may do to an operand before it computes.
#pragma once

#include <optional>

#include "interpreter/precision.h"

namespace assay {

/// A float format of 16 bits, or tf32's operands.
struct NarrowFormat {
  DType type = DType::f16;
  bool has_range_of_f32 = false;

  /// The format of a product's operands that are declared as `declared`, if it is narrow.
  static std::optional<NarrowFormat> of_factors(const Precision& precision, DType declared);

  double roundoff() const { return unit_roundoff(type); }
  /// The distance between its neighbours around `x`.
  double spacing(double x) const;

  /// As float32, like the results below.
  Tensor rounded(const Tensor& x) const;
  Tensor truncated(const Tensor& x) const;

  /// `x` moved by about as much as rounding moves it, as if a scale had first been folded in. Equal
  /// elements move alike, so their errors add up as real ones do. With `spares_exact`, a tensor
  /// that the format holds stays as it is.
  Tensor moved(const Tensor& x, double amplitude, uint64_t seed, bool spares_exact = false) const;
};

}  // namespace assay
