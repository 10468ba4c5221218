#include "kernels/movement/left_open.h"

#include "kernels/blocks.h"
#include "kernels/movement/strided_copy.h"

namespace assay {

Type LeftOpen::infer(Operands in) {
  require(
      in[1].dtype == DType::boolean && may_equal(broadcast(in[0].shape, in[1].shape), in[0].shape),
      "{} cannot mark the elements of {}", in[1], in[0]);
  return in[0].without_value();
}

// A shared buffer would pass for the result of the operator before, which has no marks.
Tensor LeftOpen::eval(const Call& call) { return call.in[0].clone(); }

Tensor LeftOpen::undefined(const Call& call, const Tensor& y) {
  return unless_empty(broadcast_to(call.in[1], y.dims()));
}

}  // namespace assay
