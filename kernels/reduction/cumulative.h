#pragma once

#include "ir/op.h"

namespace assay {

/// Running sums or products along `axis`. Where one leaves the range of the result's type, the
/// later ones that come back into it are undefined.
struct Cumulative {
  static constexpr std::string_view kName = "cumulative";
  int64_t axis = 0;
  bool is_product = false;
  bool exclusive = false;  // an element's result does not include it
  bool reverse = false;    // from the end of the axis

  std::string attributes() const;
  static Traits traits() { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
