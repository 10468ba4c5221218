#include "kernels/elementwise/convert.h"

#include <cmath>

#include "kernels/blocks.h"

namespace assay {

Traits Convert::traits() const {
  if (is_storage) return {.arithmetic = is_float(to), .elementwise = true, .moved_operands = 1};
  return {.elementwise = true, .step = !is_float(to) || bit_width(to) < 16};
}

Type Convert::infer(Operands in) const {
  const Type& x = in[0];
  if (to == DType::unknown) return x.without_value();
  require(x.dtype == to || (!x.is_list() && x.dtype != DType::string && to != DType::string),
          "cannot convert {} to {}", x, to);
  return {to, x.shape, x.form};
}

Tensor Convert::eval(const Call& call) const {
  return call.in[0].is_list() ? call.in[0] : converted(call.in[0], call.out[0].dtype);
}

Tensor Convert::noise(const Call& call, const Tensor& y, const Noise& target) const {
  // A cast has one right answer. But a runtime that computes wider than declared skips it, so in
  // a run that holds the result wider too, the rounding is noise.
  if (is_storage || y.dtype() == to || !is_half(to) || call.in[0].dtype() == to) return {};
  return map_elements(
      DType::f64, [&](double value) { return target.store * std::abs(value) / 2; }, y);
}

Tensor Convert::undefined(const Call& call, const Tensor&) const {
  if (!is_float(call.in[0].dtype()) || !is_integer(to)) return {};
  const auto is_out_of_range = [low = lowest(to), high = highest(to)](double x) {
    return !(std::trunc(x) >= low && x < high + 1);
  };
  return unless_empty(map_elements(DType::boolean, is_out_of_range, call.in[0]));
}

Type Bitcast::infer(Operands in) const {
  const Type& x = in[0];
  require(bit_width(x.dtype) == bit_width(to) && x.dtype != DType::string && to != DType::string,
          "cannot take the bits of {} as {}", x, to);
  return {to, x.shape};
}

Tensor Bitcast::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  if (bit_width(to) >= 8) return Tensor::over(to, x.dims(), x.bytes());
  // Less than a byte: the spare bits must repeat the sign of an integer, and be clear otherwise.
  const DType holder = is_float(to) ? DType::u4 : to;
  const Tensor bits = converted(Tensor::over(DType::u8, x.dims(), x.bytes()), holder);
  return Tensor::over(to, x.dims(), bits.bytes());
}

}  // namespace assay
