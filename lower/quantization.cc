#include "lower/quantization.h"

#include <algorithm>

namespace assay {
namespace {

Expr or_zero(Expr zero_point, Expr beside) {
  return zero_point ? zero_point : beside.builder().constant(Tensor::scalar(DType::i32, 0));
}

bool is_known_zero(Expr x) {
  if (!x.is_constant()) return false;
  const std::vector<double> values = x.constant().doubles();
  return std::all_of(values.begin(), values.end(), [](double value) { return value == 0; });
}

bool has_one_element(Expr x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.known_dim(axis) != 1) return false;
  }
  return true;
}

}  // namespace

Expr per_tensor(Expr parameter) {
  if (!parameter) return {};
  require(has_one_element(parameter), "the scale or zero point {} must have one element",
          parameter.type());
  return squeeze(parameter, axis_range(0, parameter.rank()));
}

Expr per_axis(Expr parameter, Expr x, int64_t axis) {
  if (!parameter || has_one_element(parameter)) return per_tensor(parameter);
  return along_axis(parameter, axis, x.rank());
}

Quantization per_axis(const Quantization& quantization, Expr x, int64_t axis) {
  return {per_axis(quantization.scale, x, axis), per_axis(quantization.zero_point, x, axis)};
}

Expr by_blocks(Expr x, const Quantization& quantization, int64_t axis, int64_t block,
               const std::function<Expr(Expr, const Quantization&)>& function) {
  require(block > 0, "a block cannot have {} elements", block);
  const int along = normalize_axis(axis, x.rank());
  const Dim size = x.known_dim(along);
  const Dim blocks = size / block + (size % block != 0 ? 1 : 0);
  const bool are_whole = size % block == 0;
  const auto spread = [&](Expr parameter) {
    if (!parameter) return parameter;
    require(parameter.rank() == x.rank() && parameter.known_dim(along) == blocks,
            "{} does not hold one element for each {} along axis {} of {}", parameter.type(), block,
            along, x.type());
    if (are_whole) return unsqueeze(parameter, {along + 1});
    return gather(parameter, iota(size_of(x, along)) / integers(x.builder(), {block}), along);
  };
  const Quantization each{spread(quantization.scale), spread(quantization.zero_point)};
  if (!are_whole) return function(x, each);
  const Expr split = split_axis(x, along, {integers(x.builder(), {blocks, block})});
  return merge_axes(function(split, each), along, along + 2);
}

Expr dequantize(Expr q, const Quantization& from, DType to) {
  require(is_float(to), "cannot dequantize to {}", to);
  return q.builder().emit(Dequantize{to}, {q, or_zero(from.zero_point, q), from.scale});
}

Expr scale_and_add(Expr q, Expr scale, Expr addend) {
  return q.builder().emit(Dequantize{}, {q, or_zero({}, q), scale, addend});
}

Expr in_steps(Expr x, Expr scale, DType precision) {
  return x.builder().emit(InSteps{precision}, {x, scale});
}

Expr quantize(Expr x, const Quantization& to, const Quantize& how, DType precision) {
  return round_steps(in_steps(x, to.scale, precision), to.zero_point, how);
}

Expr round_steps(Expr steps, Expr zero_point, const Quantize& how) {
  return steps.builder().emit(how, {steps, or_zero(zero_point, steps)});
}

Expr centred(Expr q, Expr zero_point) {
  if (!zero_point) return q;
  require(zero_point.dtype() == q.dtype(), "{} and its zero point {} have different types",
          q.type(), zero_point.type());
  if (is_known_zero(zero_point)) return q;
  const DType whole = bit_width(q.dtype()) <= 8 ? DType::i16 : DType::i32;
  return q.builder().emit(Dequantize{is_float(q.dtype()) ? DType::f32 : whole},
                          {q, zero_point, literal_like(q, 1)});
}

Expr product_scale(Expr a, Expr b) { return convert(a * b, DType::f32); }

Expr requantize(Expr sums, Expr scale, const Quantization& to, const Quantize& how) {
  return round_steps(dequantize(sums, {in_steps(scale, to.scale)}), to.zero_point, how);
}

Quantization spanning(Expr x) {
  const Dims all = axis_range(0, x.rank());
  const Expr low = min(reduce(Reduction::min, x, all), 0.0);
  const Expr high = max(reduce(Reduction::max, x, all), 0.0);
  const Expr range = select(equal(high, low), 255.0, convert(high - low, DType::f32));
  const Expr scale = in_steps(range, literal_like(x, 255));
  return {scale, quantize(-low, {scale}, {DType::u8})};
}

Expr fake_quantize(Expr x, Expr least, Expr most, int64_t bits, bool is_narrow) {
  require(bits >= 1 && bits <= 16, "it cannot round to {} bits", bits);
  // A grid that is known now is the same in every runtime, and so has no noise.
  const auto single = [](Expr value) {
    const Expr rounded = convert(value, DType::f32);
    return rounded.is_constant() ? rounded.builder().constant(rounded.constant()) : rounded;
  };
  const double first = is_narrow ? 1 : 0;
  const double last = (1 << bits) - 1;
  const Expr step = single(single(most - least) / (last - first));
  const Expr zero =
      unary(Function::round_away, clamp(single(first - single(least / step)), first, last));
  const Expr low = single((first - zero) * step);
  const Expr above = convert(clamp(x, low, single((last - zero) * step)) - low, DType::f32);
  const Expr steps = convert(above * single(1.0 / step), DType::f32);
  return multiply_add(unary(Function::round_away, steps), step, low);
}

}  // namespace assay
