#include "kernels/elementwise/convert.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/host/number_text.h"

namespace assay {
namespace {

/// float8e8m0 has neither a sign nor a zero, so what is below its range is out of it too.
double as_power_of_two(double x, ExponentRounding rounding, bool saturate) {
  const double low = lowest(DType::f8e8m0);
  const double high = highest(DType::f8e8m0);
  x = saturate ? std::clamp(std::abs(x), low, high) : std::abs(x);
  if (!(x >= low && x <= high)) return std::nan("");
  const double below = std::ldexp(1.0, std::ilogb(x));
  if (rounding == ExponentRounding::nearest) return x < 1.5 * below ? below : 2 * below;
  return rounding == ExponentRounding::up && x > below ? 2 * below : below;
}

}  // namespace

std::string Convert::attributes() const {
  constexpr const char* kRoundings[] = {", nearest", ", up", ", down"};
  return to_string(to) + (saturate ? ", saturate" : "") +
         (to == DType::f8e8m0 ? kRoundings[static_cast<size_t>(exponent)] : "");
}

Traits Convert::traits() const {
  if (is_storage) return {.arithmetic = is_float(to), .elementwise = true, .moved_operands = 1};
  return {.elementwise = true, .step = !is_float(to) || bit_width(to) < 16};
}

Type Convert::infer(Operands in) const {
  const Type& x = in[0];
  if (to == DType::unknown) return x.without_value();
  require(x.dtype == to || !x.is_list(), "cannot convert {} to {}", x, to);
  return {to, x.shape, x.form};
}

Tensor Convert::eval(const Call& call) const {
  Tensor x = call.in[0];
  const DType type = call.out[0].dtype;
  if (x.is_list() || x.dtype() == type) return x;
  if (type == DType::string) return numbers_to_text(x);
  if (x.dtype() == DType::string) x = text_to_numbers(x, type);
  if (type == DType::f8e8m0) {
    return map_elements(
        type, [&](double value) { return as_power_of_two(value, exponent, saturate); }, x);
  }
  if (!saturate) return converted(x, type);
  return map_elements(
      type, [end = highest(type)](double value) { return std::clamp(value, -end, end); }, x);
}

Tensor Convert::noise(const Call& call, const Tensor& y, const Noise& target) const {
  // A cast has one right answer. But a runtime that computes wider than declared skips it, so in
  // a run that holds the result wider too, the rounding is noise.
  if (is_storage || y.dtype() == to || !is_half(to) || call.in[0].dtype() == to) return {};
  return map_elements(
      DType::f64, [&](double value) { return target.store * std::abs(value) / 2; }, y);
}

Tensor Convert::undefined(const Call& call, const Tensor&) const {
  const Tensor& from = call.in[0];
  if (from.is_list() || from.dtype() == DType::string) return {};
  // A bare exponent has no sign, and float4 has no NaN.
  if (to == DType::f4e2m1) return nan_mask(from);
  if (to == DType::f8e8m0) {
    return unless_empty(map_elements(
        DType::boolean, [](double x) { return std::signbit(x); }, from));
  }
  if (!is_float(from.dtype()) || !is_integer(to)) return {};
  const auto is_out_of_range = [low = lowest(to), high = highest(to)](double x) {
    return !(std::trunc(x) >= low && x < high + 1);
  };
  return unless_empty(map_elements(DType::boolean, is_out_of_range, from));
}

Type Bitcast::infer(Operands in) const {
  const Type& x = in[0];
  require(!x.is_list() && bit_width(x.dtype) == bit_width(to) && x.dtype != DType::string &&
              to != DType::string,
          "cannot take the bits of {} as {}", x, to);
  return {to, x.shape};
}

Tensor Bitcast::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  if (to == DType::boolean) return converted(Tensor::over(DType::u8, x.dims(), x.bytes()), to);
  if (bit_width(to) >= 8) return Tensor::over(to, x.dims(), x.bytes());
  // Less than a byte: the spare bits must repeat the sign of an integer, and be clear otherwise.
  const DType holder = is_float(to) ? DType::u4 : to;
  const Tensor bits = converted(Tensor::over(DType::u8, x.dims(), x.bytes()), holder);
  return Tensor::over(to, x.dims(), bits.bytes());
}

}  // namespace assay
