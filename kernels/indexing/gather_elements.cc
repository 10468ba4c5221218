#include "kernels/indexing/gather_elements.h"

#include "kernels/indexing/places.h"

namespace assay {

Type GatherNd::infer(Operands in) const {
  return {in[0].dtype, shape_at_coordinates(in[0], in[1], batch_axes)};
}

Tensor GatherNd::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  return elements_at(x, places_at_coordinates(x, call.in[1], batch_axes), call.out[0].dims());
}

Type GatherAlong::infer(Operands in) const {
  return {in[0].dtype, shape_along(in[0], in[1], axis)};
}

Tensor GatherAlong::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  return elements_at(x, places_along(x, call.in[1], axis), call.out[0].dims());
}

}  // namespace assay
