#include "kernels/fixed/rescale.h"

#include <cmath>

#include "kernels/blocks.h"
#include "kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fixed/rescale.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {

/// `fixed::scale_twice` without a left shift, and then `to.place`, in a form that vectorizes.
void scale_down_to_bytes(const int32_t* HWY_RESTRICT x, const int32_t* HWY_RESTRICT significands,
                         const int32_t* HWY_RESTRICT right_shifts, const Bounded& to,
                         uint8_t* HWY_RESTRICT y, int64_t count) {
  const auto zero_point = static_cast<int32_t>(to.zero_point);
  const auto low = static_cast<int32_t>(to.low - zero_point);
  const auto high = static_cast<int32_t>(to.high - zero_point);
  for (int64_t i = 0; i < count; ++i) {
    const auto product = static_cast<uint64_t>(int64_t{x[i]} * significands[i] + (1 << 30));
    const auto rounded = static_cast<int32_t>(product >> 31);
    const auto mask = static_cast<int32_t>((uint32_t{1} << right_shifts[i]) - 1);
    const int32_t carry = (rounded & mask) > (mask >> 1) - (rounded >> 31) ? 1 : 0;
    const int32_t steps = (rounded >> right_shifts[i]) + carry;
    y[i] = static_cast<uint8_t>(std::min(std::max(steps, low), high) + zero_point);
  }
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {
namespace {

HWY_EXPORT(scale_down_to_bytes);

double real_multiplier(const Rescale& how, float channel, Rounding rounding = Rounding::reference) {
  const bool is_float = how.has_float_product && has_float_multipliers(rounding);
  const double product = is_float ? how.from * channel : double{how.from} * channel;
  return product / how.to.scale;
}

/// The common case, for speed.
Tensor rescale_down(const Call& call, const std::vector<fixed::Multiplier>& multipliers,
                    const Bounded& to) {
  const int64_t channels = std::ssize(multipliers);
  const int64_t period = (kBlockSize + channels - 1) / channels * channels;
  std::vector<int32_t> significands(period);
  std::vector<int32_t> right_shifts(period);
  for (int64_t first = 0; first < period; first += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      significands[first + c] = multipliers[c].significand;
      right_shifts[first + c] = -multipliers[c].shift;
    }
  }
  Tensor y = call.allocate();
  parallel_for((y.size() + period - 1) / period, period, [&](int64_t first, int64_t last) {
    for (int64_t at = first * period; at < last * period; at += period) {
      HWY_DYNAMIC_DISPATCH(scale_down_to_bytes)
      (&call.in[0].as<int32_t>()[at], significands.data(), right_shifts.data(), to,
       &y.as_mutable<uint8_t>()[at], std::min(period, y.size() - at));
    }
  });
  return y;
}

Tensor rescale_exactly(const Rescale& how, const Call& call, Rounding rounding) {
  const auto each = [&](auto steps_of) {
    return map_integers(call.in, how.to.dtype, call.in[0].dims(), [&](const IntegerBlocks& blocks) {
      size_t c = blocks.first % how.channels.size();
      for (size_t i = 0; i < blocks.out.size(); ++i) {
        blocks.out[i] = how.to.place(steps_of(blocks.in[0][i], c));
        if (++c == how.channels.size()) c = 0;
      }
    });
  };
  if (rounding == Rounding::xnnpack && bit_width(how.to.dtype) <= 8) {
    return each([&](int64_t x, size_t c) {
      return nearest_even(static_cast<float>(x) * (how.from * how.channels[c] / how.to.scale));
    });
  }
  if (rounding == Rounding::reference && how.is_dense) {
    return each([&](int64_t x, size_t c) {
      return nearest_away(static_cast<double>(x) * real_multiplier(how, how.channels[c]));
    });
  }
  std::vector<fixed::Multiplier> by;
  for (const float channel : how.channels) {
    by.push_back(fixed::multiplier_of(real_multiplier(how, channel, rounding)));
  }
  if (how.accumulator == Accumulator::int64) {
    return each([&](int64_t x, size_t c) { return fixed::scale_wide(x, by[c]); });
  }
  const auto scales_down = [](fixed::Multiplier one) { return one.shift <= 0; };
  if (rounding != Rounding::once && call.in[0].dtype() == DType::i32 &&
      byte_width(how.to.dtype) == 1 && std::ranges::all_of(by, scales_down)) {
    return rescale_down(call, by, how.to);
  }
  return each([&](int64_t x, size_t c) { return fixed::scale(x, by[c], rounding); });
}

Ideal rescale_ideally(const Rescale& how, const Call& call) {
  const double short_multiplier = how.accumulator == Accumulator::int64 ? 0x1p-15 : 0;
  return ideal_of_elements(call, how.to, [&](double x, double, int64_t at) {
    const double multiplier = real_multiplier(how, how.channels[at % how.channels.size()]);
    const double real = x * multiplier;
    return Steps{real, rescale_slack(multiplier, real) + short_multiplier * std::abs(real)};
  });
}

template <class Byte>
void centre_bytes(const Tensor& x, int16_t zero_point, Tensor& y) {
  const Byte* from = x.as<Byte>().data();
  int16_t* to = y.as_mutable<int16_t>().data();
  const int64_t count = x.size();
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int16_t>(from[i] - zero_point);
}

}  // namespace

double rescale_slack(double multiplier, double real) {
  return std::min(std::abs(multiplier), 0.25) + kScaleError * std::abs(real);
}

Rounded rescale(const Rescale& how, Rounding rounding) {
  const auto type = [how](Operands in) {
    const Dim count = std::ssize(how.channels);
    require(is_integer(in[0].dtype) && is_integer(how.to.dtype), "cannot rescale {} to {}", in[0],
            how.to.dtype);
    require(count == 1 || (count > 0 && may_equal(in[0].dim(-1), count)),
            "{} scales do not fit the channels of {}", count, in[0]);
    return Type{how.to.dtype, in[0].shape};
  };
  return {"rescale", type,
          [how](const Call& call, Rounding as) { return rescale_exactly(how, call, as); },
          [how](const Call& call) { return rescale_ideally(how, call); }, rounding};
}

Type Centre::infer(Operands in) {
  require(is_integer(in[0].dtype) && bit_width(in[0].dtype) <= 16, "{} is not quantized", in[0]);
  return {byte_width(in[0].dtype) == 1 ? DType::i16 : DType::i32, in[0].shape};
}

Tensor Centre::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  if (byte_width(x.dtype()) > 1) {
    return map_integers(call.in, DType::i32, x.dims(), [&](const IntegerBlocks& blocks) {
      for (size_t i = 0; i < blocks.out.size(); ++i) blocks.out[i] = blocks.in[0][i] - zero_point;
    });
  }
  Tensor y = call.allocate();
  const auto centre = is_signed(x.dtype()) ? centre_bytes<int8_t> : centre_bytes<uint8_t>;
  centre(x, static_cast<int16_t>(zero_point), y);
  return y;
}

}  // namespace assay
#endif
