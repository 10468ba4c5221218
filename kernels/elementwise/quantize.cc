#include "kernels/elementwise/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/convert.h"
#include "kernels/blocks.h"
#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

/// The shape of the first operand, once the others are seen to broadcast to it.
Shape shape_of_first(Operands in) {
  const Type& x = in[0];
  for (const Type& operand : in) {
    require(!operand.is_list() && (is_float(operand.dtype) || is_integer(operand.dtype)),
            "{} does not hold numbers", operand);
    if (!x.shape.has_rank() || !operand.shape.has_rank()) continue;
    bool fits = operand.rank() <= x.rank();
    for (int i = 1; fits && i <= operand.rank(); ++i) {
      fits = operand.dim(-i) == 1 || may_equal(operand.dim(-i), x.dim(-i));
    }
    require(fits, "the scale or zero point {} does not fit {}", operand, x);
  }
  return x.shape;
}

/// One rounding, and another of a product that meets an addend, or of a zero point that is scaled
/// apart: q·scale - zero point·scale. None where a power of two scales a value that the target's
/// type can hold.
Tensor scaling_noise(const Call& call, size_t scale_at, const Tensor& y, const Noise& target,
                     void (*compute)(const RealBlocks&)) {
  constexpr uint64_t kFraction = (uint64_t{1} << 52) - 1;
  const bool has_addend = call.in.size() > 3;
  const Tensor sigma = map_reals(call.in, DType::f64, y.dims(), [&](const RealBlocks& blocks) {
    compute(blocks);
    alignas(double) std::array<std::byte, kBlockSize * sizeof(double)> stored;
    std::array<double, kBlockSize> held;
    narrow(blocks.out, target.type, stored.data());
    widen(target.type, stored.data(), std::span(held).first(blocks.out.size()));
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const bool is_shift = (std::bit_cast<uint64_t>(blocks.in[scale_at][i]) & kFraction) == 0;
      const bool is_exact = is_shift && held[i] == blocks.out[i];
      const double addend = has_addend ? blocks.in[3][i] : 0;
      const double offset = scale_at == 2 ? blocks.in[1][i] * blocks.in[2][i] : 0;
      // A kernel that stores half precision still subtracts in float32.
      blocks.out[i] = is_exact ? 0
                               : target.store * (std::abs(blocks.out[i]) + std::abs(addend)) +
                                     target.accumulate * std::abs(offset);
    }
  });
  const auto values = sigma.as<double>();
  return std::any_of(values.begin(), values.end(), [](double s) { return s > 0; }) ? sigma
                                                                                   : Tensor();
}

void dequantize_block(const RealBlocks& blocks) {
  vm::apply(vm::Operation::subtract, blocks.in[0], blocks.in[1], blocks.out);
  vm::apply(vm::Operation::multiply, blocks.out, blocks.in[2], blocks.out);
  if (!blocks.in[3].empty()) vm::apply(vm::Operation::add, blocks.out, blocks.in[3], blocks.out);
}

void in_steps_block(const RealBlocks& blocks) {
  vm::apply(vm::Operation::divide, blocks.in[0], blocks.in[1], blocks.out);
}

}  // namespace

Type Dequantize::infer(Operands in) const {
  const Shape shape = shape_of_first(in.first(3));
  return {to, in.size() > 3 ? broadcast(shape, shape_of_first(in.last(1))) : shape};
}

Tensor Dequantize::eval(const Call& call) {
  return map_reals(call.in, call.out[0].dtype, call.out[0].dims(), dequantize_block);
}

Tensor Dequantize::noise(const Call& call, const Tensor& y, const Noise& target) {
  return scaling_noise(call, 2, y, target, dequantize_block);
}

Type InSteps::infer(Operands in) const {
  require(is_float(to), "cannot divide in {}", to);
  return {to, shape_of_first(in)};
}

Tensor InSteps::eval(const Call& call) {
  return map_reals(call.in, call.out[0].dtype, call.out[0].dims(), in_steps_block);
}

Tensor InSteps::noise(const Call& call, const Tensor& y, const Noise& target) {
  return scaling_noise(call, 1, y, target, in_steps_block);
}

std::string Quantize::attributes() const {
  return to_string(to) + (saturate ? "" : ", overflows") + (ties_away ? ", ties_away" : "");
}

Type Quantize::infer(Operands in) const {
  require(is_float(to) ? bit_width(to) <= 8 : is_integer(to) && bit_width(to) <= 32,
          "cannot quantize to {}", to);
  return {to, shape_of_first(in)};
}

Tensor Quantize::eval(const Call& call) const {
  std::array<double, kBlockSize> low;
  std::array<double, kBlockSize> high;
  low.fill(lowest(to));
  high.fill(highest(to));
  return map_reals(call.in, to, call.out[0].dims(), [&](const RealBlocks& blocks) {
    const vm::In steps = blocks.in[0];
    if (is_integer(to) && ties_away) {
      std::transform(steps.begin(), steps.end(), blocks.out.begin(),
                     [](double x) { return std::round(x); });
    } else if (is_integer(to)) {
      vm::apply(vm::Function::round_even, steps, blocks.out);
    }
    vm::apply(vm::Operation::add, is_integer(to) ? blocks.out : steps, blocks.in[1], blocks.out);
    if (!saturate && is_float(to)) return;
    vm::apply(vm::Operation::max, blocks.out, low, blocks.out);
    vm::apply(vm::Operation::min, blocks.out, high, blocks.out);
  });
}

Tensor Quantize::undefined(const Call& call, const Tensor&) const {
  return is_integer(to) || to == DType::f4e2m1 ? nan_mask(call.in[0]) : Tensor();
}

Type UnpackBits::infer(Operands in) const {
  const Type& x = in[0];
  require(bits == 2 || bits == 4 || bits == 8, "cannot unpack numbers of {} bits", bits);
  require(x.dtype == DType::u8 && !x.is_list(), "packed numbers must be u8, not {}", x);
  if (!x.shape.has_rank()) return {DType::u8};
  require(x.rank() > 0, "the packed {} has no axis", x);
  Dims dims = x.dims();
  dims.back() = multiply_dims(dims.back(), 8 / bits);
  return {DType::u8, dims};
}

Tensor UnpackBits::eval(const Call& call) const {
  if (bits == 8) return call.in[0];
  Tensor y = call.allocate();
  const uint8_t* from = call.in[0].as<uint8_t>().data();
  uint8_t* to = y.as_mutable<uint8_t>().data();
  const auto unpack = [from, to]<int kBits>(int64_t first, int64_t last) {
    constexpr int kInByte = 8 / kBits;
    for (int64_t i = first; i < last; ++i) {
      for (int k = 0; k < kInByte; ++k)
        to[i * kInByte + k] = from[i] >> (k * kBits) & ((1 << kBits) - 1);
    }
  };
  parallel_for(call.in[0].size(), 1, [&](int64_t first, int64_t last) {
    bits == 2 ? unpack.operator()<2>(first, last) : unpack.operator()<4>(first, last);
  });
  return y;
}

Type MayRound::infer(Operands in) { return {in[0].dtype, shape_of_first(in)}; }

Tensor MayRound::eval(const Call& call) { return converted(call.in[0], call.out[0].dtype); }

Tensor MayRound::noise(const Call& call, const Tensor& y, const Noise&) {
  return map_elements(
      DType::f64, [](double sigma, double) { return sigma; }, call.in[1], y);
}

}  // namespace assay
