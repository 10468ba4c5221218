#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: x, indices. The axes of the indices take the place of `axis`, except their first
/// `batch_axes`, which pair with those of x.
struct Gather {
  static constexpr std::string_view kName = "gather";
  int64_t axis = 0;
  int batch_axes = 0;

  std::string attributes() const;
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Checks an index that may count from the end, and gives it counted from the start.
inline int64_t normalize_index(int64_t index, Dim size) {
  require(index >= -size && index < size, "index {} is out of range for an axis of size {}", index,
          size);
  return index < 0 ? index + size : index;
}

}  // namespace assay
