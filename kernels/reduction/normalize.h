// Operators that rescale each row by statistics of that row.
#pragma once

#include "ir/op.h"

namespace assay {

/// exp(x) over its sum along `axes`, or the logarithm of that.
struct Softmax {
  static constexpr std::string_view kName = "softmax";
  Dims axes;
  bool log = false;
  /// A row that is all -infinity gives zeros, not NaN. Either way, it is left open.
  bool zero_if_masked = false;
  /// The sum is rounded to float32. That decides which shares close to 1 are equal.
  bool float32_sum = false;

  std::string attributes() const;
  static Traits traits() { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

/// (x - mean) / sqrt(variance + epsilon) along `axes`, in two passes. Without `centre`, the mean
/// is taken to be 0, which gives the root-mean-square norm.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  Dims axes;
  double epsilon = 0;
  bool centre = true;

  std::string attributes() const;
  static Traits traits() { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
};

}  // namespace assay
