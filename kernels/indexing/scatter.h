// The inverses of the gathers in gather_elements.h.
//
// Operands: x, updates, indices. The result is x with the updates put where the indices point, or
// combined with what is there, in the order of the indices. Without a way to combine, an element
// that receives different updates holds the last, and is undefined.
#pragma once

#include <optional>

#include "kernels/reduction/reduce.h"

namespace assay {

/// Nothing means that an update replaces the element. Never `mean`.
using Combine = std::optional<Reduction>;

struct ScatterNd {
  static constexpr std::string_view kName = "scatter_nd";
  Combine combine;
  int batch_axes = 0;

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

struct ScatterAlong {
  static constexpr std::string_view kName = "scatter_along";
  Combine combine;
  int64_t axis = 0;

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
