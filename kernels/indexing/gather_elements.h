// Gathers whose indices run over several axes. kernels/indexing/places.h says where they point.
#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: x, indices. Gives the slice that each list of coordinates names.
struct GatherNd {
  static constexpr std::string_view kName = "gather_nd";
  int batch_axes = 0;

  std::string attributes() const { return fmt::format("batch_axes={}", batch_axes); }
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: x, indices. Gives one element for each index.
struct GatherAlong {
  static constexpr std::string_view kName = "gather_along";
  int64_t axis = 0;

  std::string attributes() const { return fmt::format("axis={}", axis); }
  static Traits traits() { return {.moved_operands = 1}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
