#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: x, k. The k most extreme elements along `axis`, the most extreme first; of equal ones,
/// the earlier comes first. A row that holds a NaN is undefined.
///
/// It gives either the elements or their i64 positions, since only a first result can be undefined.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  int64_t axis = -1;
  bool largest = true;
  bool gives_positions = false;
  /// The format lets them come in any order. Floats are then held only to the range of the k
  /// elements, and anything else is undefined.
  bool any_order = false;

  std::string attributes() const;
  static Traits traits() { return {.step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
