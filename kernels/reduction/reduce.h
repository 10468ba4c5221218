#pragma once

#include "ir/op.h"

namespace assay {

enum class Reduction : uint8_t { sum, mean, product, max, min };

/// Combines the elements along `axes` in row-major order. An empty row gives the identity of the
/// reduction, and `max` and `min` give NaN if any element is. An integer mean truncates.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Reduction reduction = Reduction::sum;
  Dims axes;
  bool keep_axes = false;

  std::string attributes() const;
  static Traits traits() { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
