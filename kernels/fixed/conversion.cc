#include "kernels/fixed/conversion.h"

#include <cmath>

#include "kernels/blocks.h"

namespace assay::fixed {
namespace {

Type floats_to(DType to, Operands in) {
  require(is_float(in[0].dtype) && is_integer(to), "cannot quantize {} to {}", in[0], to);
  return {to, in[0].shape};
}

}  // namespace

Rounded quantize(const std::vector<Affine>& to, int axis) {
  const Bounded range = Bounded::whole({to.at(0).dtype});
  const auto type = [=](Operands in) {
    require(to.size() == 1 || may_equal(in[0].dim(axis), std::ssize(to)),
            "{} scales do not fit axis {} of {}", to.size(), axis, in[0]);
    return floats_to(range.dtype, in);
  };
  const auto channels_of = [=](const Tensor& x) {
    const int64_t inner =
        to.size() == 1 ? 1 : product(x.dims(), normalize_axis(axis, x.rank()) + 1);
    return [to, inner](int64_t at) { return to[to.size() == 1 ? 0 : at / inner % to.size()]; };
  };
  const auto exact = [=](const Call& call, Rounding rounding) {
    const auto channel_at = channels_of(call.in[0]);
    const bool multiplies = rounding == Rounding::xnnpack && bit_width(range.dtype) == 8;
    return map_reals(call.in, range.dtype, call.in[0].dims(), [&](const RealBlocks& blocks) {
      for (size_t i = 0; i < blocks.out.size(); ++i) {
        const Affine channel = channel_at(blocks.first + static_cast<int64_t>(i));
        const auto x = static_cast<float>(blocks.in[0][i]);
        const int64_t steps =
            multiplies ? nearest_even(x * (1 / channel.scale)) : nearest_away(x / channel.scale);
        blocks.out[i] = static_cast<double>(range.place(steps + channel.zero_point));
      }
    });
  };
  const auto ideal = [=](const Call& call) {
    const auto channel_at = channels_of(call.in[0]);
    return ideal_of_elements(call, range, [&](double x, double, int64_t at) {
      const Affine channel = channel_at(at);
      const double steps = x / channel.scale;
      return Steps{steps + static_cast<double>(channel.zero_point), kScaleError * std::abs(steps)};
    });
  };
  return {"quantize", type, exact, ideal};
}

Rounded dequantize(const Affine& from) {
  const auto zero = static_cast<double>(from.zero_point);
  const auto real = [=](double q) { return (q - zero) * from.scale; };
  const auto exact = [=](const Call& call, Rounding) {
    return map_elements(DType::f32, real, call.in[0]);
  };
  const auto ideal = [=](const Call& call) {
    const auto slack = [&](double q) {
      return kScaleError * (std::abs(q) + std::abs(zero)) * from.scale;
    };
    return Ideal{map_elements(DType::f64, real, call.in[0]),
                 map_elements(DType::f64, slack, call.in[0])};
  };
  const auto type = [from](Operands in) {
    require(in[0].dtype == from.dtype, "{} is not a quantized {}", in[0], from.dtype);
    return Type{DType::f32, in[0].shape};
  };
  return {"dequantize", type, exact, ideal};
}

Rounded nearest(const Bounded& to) {
  const auto exact = [to](const Call& call, Rounding) {
    // An average taken axis by axis may miss a tie by an ulp.
    const auto place = [&](double x) {
      return static_cast<double>(to.place(nearest_away(x + x * 0x1p-48)));
    };
    return map_elements(to.dtype, place, call.in[0]);
  };
  const auto ideal = [to](const Call& call) {
    return ideal_of_elements(call, to, [](double x, double, int64_t) {
      return Steps{x, kScaleError * std::abs(x)};
    });
  };
  return {"nearest", [to](Operands in) { return floats_to(to.dtype, in); }, exact, ideal};
}

}  // namespace assay::fixed
