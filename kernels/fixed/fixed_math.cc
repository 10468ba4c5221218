#include "kernels/fixed/fixed_math.h"

#include <bit>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/fixed/rescale.h"

namespace assay::fixed {
namespace {

Tensor look_up(const Call& call, const Math::Exact& exact, const Affine& from, const Bounded& to) {
  std::array<uint8_t, 256> table{};
  for (auto q = static_cast<int>(lowest(from.dtype)); q <= highest(from.dtype); ++q) {
    table[static_cast<uint8_t>(q)] = static_cast<uint8_t>(to.place(exact(q - from.zero_point, 0)));
  }
  Tensor y = call.allocate();
  std::ranges::transform(call.in[0].as<uint8_t>(), y.as_mutable<uint8_t>().begin(),
                         [&](uint8_t q) { return table[q]; });
  return y;
}

Tensor apply_exactly(const Call& call, const Math::Exact& exact, const std::vector<Affine>& from,
                     const Bounded& to) {
  const bool has_two = from.size() > 1;
  if (!has_two && byte_width(from[0].dtype) == 1 && byte_width(to.dtype) == 1) {
    return look_up(call, exact, from[0], to);
  }
  return map_integers(call.in, to.dtype, call.out[0].dims(), [&](const IntegerBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const int64_t b = has_two ? blocks.in[1][i] - from[1].zero_point : 0;
      blocks.out[i] = to.place(exact(blocks.in[0][i] - from[0].zero_point, b));
    }
  });
}

/// a·b / c.
double quotient(float a, float b, float c, Rounding rounding = Rounding::reference) {
  return has_float_multipliers(rounding) ? a * b / c : double{a} * b / c;
}

/// XNNPACK changes the scale of 8-bit numbers by a whole number of 256ths.
double in_256ths(double multiplier) { return std::nearbyint(256 * multiplier); }

/// `is_conversion`: this is QUANTIZE, where no kernel takes the quotient of the scales in float32.
Rounded scale_by_sign(float slope, const Affine& from, const Bounded& to, bool is_conversion) {
  const double positive = quotient(from.scale, 1, to.scale);
  const double negative = quotient(from.scale, slope, to.scale);
  const bool suits_xnnpack = bit_width(from.dtype) == 8 && to.dtype == from.dtype &&
                             (is_conversion || std::abs(slope) != 1);
  const auto exact = [=](Rounding rounding) -> Math::Exact {
    if (rounding == Rounding::xnnpack && suits_xnnpack) {
      return [=](int64_t x, int64_t) {
        return shift_half_up(x * nearest_away(in_256ths(x < 0 ? negative : positive)), 8);
      };
    }
    const Rounding as = is_conversion ? Rounding::reference : rounding;
    const Multiplier up = multiplier_of(quotient(from.scale, 1, to.scale, as));
    const Multiplier down = multiplier_of(quotient(from.scale, std::abs(slope), to.scale, as));
    return [=](int64_t x, int64_t) {
      if (x >= 0) return scale(x, up, rounding);
      if (negative == -positive) return scale(-x, up, rounding);
      return negative < 0 ? -scale(x, down, rounding) : scale(x, down, rounding);
    };
  };
  const auto ideal = [=](double x, double) {
    const double multiplier = x < 0 ? negative : positive;
    return Steps{x * multiplier, rescale_slack(multiplier, x * multiplier)};
  };
  return elementwise({"scale", exact, ideal}, {from}, to);
}

/// Brings both operands to twice the larger scale, with `headroom` more bits.
struct CommonScale {
  CommonScale(const Affine& a, const Affine& b, int headroom)
      : twice_larger(2 * std::max(a.scale, b.scale)),
        of_a(multiplier_of(a.scale / twice_larger)),
        of_b(multiplier_of(b.scale / twice_larger)),
        bits(headroom) {}

  int64_t sum(int64_t a, int64_t b, int sign, Rounding rounding) const {
    return scale(a << bits, of_a, rounding) + sign * scale(b << bits, of_b, rounding);
  }

  double twice_larger;
  Multiplier of_a;
  Multiplier of_b;
  int bits;
};

/// Two multipliers with a common shift, of which the larger has 21 bits.
Math::Exact add_as_xnnpack(float a_ratio, float b_ratio) {
  int exponent = 0;
  std::frexp(std::max(std::abs(a_ratio), std::abs(b_ratio)), &exponent);
  const int shift = 21 - exponent;
  const int64_t of_a = nearest_even(std::ldexp(a_ratio, shift));
  const int64_t of_b = nearest_even(std::ldexp(b_ratio, shift));
  return [=](int64_t a, int64_t b) { return shift_half_up(a * of_a + b * of_b, shift); };
}

/// The sums of `CommonScale` for 8-bit operands of one shape, from two tables.
Tensor common_sums(const Call& call, const CommonScale& common, const Affine& a, const Affine& b,
                   int sign, Rounding rounding) {
  std::array<int32_t, 256> of_a{};
  std::array<int32_t, 256> of_b{};
  for (auto q = static_cast<int>(lowest(a.dtype)); q <= highest(a.dtype); ++q) {
    of_a[static_cast<uint8_t>(q)] =
        static_cast<int32_t>(common.sum(q - a.zero_point, 0, sign, rounding));
    of_b[static_cast<uint8_t>(q)] =
        static_cast<int32_t>(common.sum(0, q - b.zero_point, sign, rounding));
  }
  Tensor sums = Tensor::allocate(DType::i32, call.in[0].dims());
  std::ranges::transform(call.in[0].as<uint8_t>(), call.in[1].as<uint8_t>(),
                         sums.as_mutable<int32_t>().begin(),
                         [&](uint8_t x, uint8_t y) { return of_a[x] + of_b[y]; });
  return sums;
}

}  // namespace

std::optional<int> exponent_of(float scale) {
  int exponent = 0;
  const float fraction = std::frexp(scale, &exponent);
  if (fraction > 0.999307F) return exponent;
  return fraction < 0.500347F ? std::optional(exponent - 1) : std::nullopt;
}

Rounded elementwise(const Math& math, const std::vector<Affine>& from, const Bounded& to) {
  const auto type = [from, to](Operands in) {
    for (size_t i = 0; i < from.size(); ++i) {
      require(in[i].dtype == from[i].dtype && is_integer(in[i].dtype), "{} is not a quantized {}",
              in[i], from[i].dtype);
    }
    return Type{to.dtype, broadcast(in[0].shape, in.back().shape)};
  };
  const auto exact = [make = math.exact, from, to](const Call& call, Rounding rounding) {
    return apply_exactly(call, make(rounding), from, to);
  };
  const auto ideal = [real = math.ideal, from, to](const Call& call) {
    return ideal_of_elements(call, to, [&](double a, double b, int64_t) {
      return real(a - static_cast<double>(from[0].zero_point),
                  from.size() > 1 ? b - static_cast<double>(from[1].zero_point) : 0);
    });
  };
  return {math.name, type, exact, ideal};
}

Rounded leaky(float slope, const Affine& from, const Bounded& to) {
  return scale_by_sign(slope, from, to, false);
}

Rounded requantize(const Affine& from, const Bounded& to) {
  return scale_by_sign(1, from, to, true);
}

Rounded requantize_in_float(const Affine& from, const Bounded& to) {
  const float ratio = from.scale * (1 / to.scale);
  const auto zero = static_cast<float>(from.zero_point);
  const auto exact = [=](Rounding) {
    return [=](int64_t x, int64_t) {
      return nearest_away((static_cast<float>(x) + zero) * ratio - zero * ratio);
    };
  };
  const auto ideal = [=](double x, double) {
    return Steps{x * ratio, kScaleError * (std::abs(x) + 2 * std::abs(zero)) * ratio};
  };
  return elementwise({"scale", exact, ideal}, {from}, to);
}

Rounded total(int64_t count, bool is_mean, const Affine& from, const Bounded& to) {
  const double ratio = double{from.scale} / to.scale;
  const int64_t divisor = is_mean ? std::max<int64_t>(count, 1) : 1;
  Multiplier by = multiplier_of(ratio);
  const int shift = std::min(
      {static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor))) - 1, 32, 31 + by.shift});
  by = {static_cast<int32_t>((int64_t{by.significand} << shift) / divisor), by.shift - shift};
  const double multiplier = ratio / static_cast<double>(divisor);
  const auto exact = [=](Rounding rounding) -> Math::Exact {
    if (rounding == Rounding::xnnpack && bit_width(to.dtype) == 8) {
      const float factor = from.scale / to.scale / static_cast<float>(divisor);
      return [=](int64_t x, int64_t) { return nearest_even(static_cast<float>(x) * factor); };
    }
    return [=](int64_t x, int64_t) { return scale(x, by, rounding); };
  };
  // A kernel may scale the raw sum and the zero point apart, and round each.
  const double offset = is_mean ? static_cast<double>(from.zero_point) * ratio : 0;
  const double offset_error =
      std::abs(offset - std::nearbyint(offset)) + kScaleError * std::abs(offset);
  const auto ideal = [=](double x, double) {
    return Steps{x * multiplier, rescale_slack(2 * multiplier, x * multiplier) + offset_error};
  };
  return elementwise({"total", exact, ideal}, {{DType::i32, from.scale, from.zero_point * count}},
                     to);
}

Rounded add(const Affine& a, const Affine& b, const Bounded& to, bool subtracts,
            bool powers_of_two) {
  const int sign = subtracts ? -1 : 1;
  const bool is_wide = to.dtype == DType::i16;
  const CommonScale common(a, b, is_wide ? 15 : 20);
  const double unit = std::ldexp(common.twice_larger, -common.bits) / to.scale;
  const auto exact = [=](Rounding rounding) -> Math::Exact {
    const auto of_a = exponent_of(a.scale);
    const auto of_b = exponent_of(b.scale);
    const auto of_result = exponent_of(to.scale);
    if (is_wide && powers_of_two && of_a && of_b && of_result &&
        std::max(*of_a, *of_b) <= *of_result) {
      return [=](int64_t x, int64_t y) {
        return shift_half_away(x, *of_result - *of_a) +
               sign * shift_half_away(y, *of_result - *of_b);
      };
    }
    if (rounding == Rounding::xnnpack && !is_wide) {
      return add_as_xnnpack(a.scale / to.scale, static_cast<float>(sign) * b.scale / to.scale);
    }
    return [=, by = multiplier_of(unit)](int64_t x, int64_t y) {
      return scale(common.sum(x, y, sign, rounding), by, rounding);
    };
  };
  // Each operand and their sum are rounded to a unit, and a multiplier may keep only 20 bits.
  const auto ideal = [=](double x, double y) {
    const double multipliers =
        0x1p-21 * common.twice_larger / to.scale * (std::abs(x) + std::abs(y));
    return Steps{(x * a.scale + sign * y * b.scale) / to.scale, 3 * unit + multipliers};
  };
  Rounded op = elementwise({subtracts ? "subtract" : "add", exact, ideal}, {a, b}, to);
  if (byte_width(a.dtype) > 1 || b.dtype != a.dtype || is_wide) return op;
  op.exact = [=, in_general = op.exact](const Call& call, Rounding rounding) {
    if (rounding == Rounding::xnnpack || call.in[0].dims() != call.in[1].dims())
      return in_general(call, rounding);
    const Tensor sums = common_sums(call, common, a, b, sign, rounding);
    const auto step = static_cast<float>(std::ldexp(common.twice_larger, -common.bits));
    return rescale({.from = step, .to = to}).exact({{&sums, 1}, call.out}, rounding);
  };
  return op;
}

Rounded multiply(const Affine& a, const Affine& b, const Bounded& to) {
  const float multiplier = a.scale * b.scale / to.scale;
  const auto exact = [=](Rounding rounding) -> Math::Exact {
    if (rounding == Rounding::xnnpack && bit_width(a.dtype) == 8) {
      return [=](int64_t x, int64_t y) {
        return nearest_even(static_cast<float>(x * y) * multiplier);
      };
    }
    const Multiplier by = multiplier_of(quotient(a.scale, b.scale, to.scale, rounding));
    return [=](int64_t x, int64_t y) { return scale(x * y, by, rounding); };
  };
  const auto ideal = [=](double x, double y) {
    const double real = x * y * a.scale * b.scale / to.scale;
    return Steps{real, rescale_slack(multiplier, real)};
  };
  return elementwise({"multiply", exact, ideal}, {a, b}, to);
}

Rounded divide(const Affine& a, const Affine& b, const Bounded& to) {
  const auto exact = [=](Rounding rounding) {
    const Multiplier by =
        multiplier_of(has_float_multipliers(rounding) ? a.scale / (b.scale * to.scale)
                                                      : a.scale / (double{b.scale} * to.scale));
    return [=](int64_t x, int64_t y) -> int64_t {
      if (y == 0) return 0;
      if (y < 0) x = -x;
      const Multiplier inverse = reciprocal(std::abs(y), 31);
      const int headroom = std::countl_zero(static_cast<uint32_t>(x < 0 ? -x - 1 : x)) - 1;
      const int64_t quotient = scale(x, {inverse.significand, headroom}, rounding);
      return scale(quotient, {by.significand, by.shift + inverse.shift - headroom}, rounding);
    };
  };
  const auto ideal = [=](double x, double y) {
    const double real = y == 0 ? std::nan("") : x * a.scale / (y * b.scale * to.scale);
    return Steps{real, kScaleError * std::abs(real)};
  };
  return elementwise({"divide", exact, ideal}, {a, b}, to);
}

Rounded squared_difference(const Affine& a, const Affine& b, const Bounded& to) {
  const CommonScale common(a, b, 7);
  const double unit = std::ldexp(common.twice_larger, -common.bits);
  const double multiplier = unit * unit / to.scale;
  if (bit_width(a.dtype) > 8 || bit_width(b.dtype) > 8)
    unsupported("it is not supported on 16 bits");
  const auto exact = [=](Rounding rounding) {
    return [=, by = multiplier_of(multiplier)](int64_t x, int64_t y) {
      const int64_t difference = common.sum(x, y, -1, rounding);
      return scale(difference * difference, by, rounding);
    };
  };
  // The smaller operand is rounded, twice, to a unit.
  const auto ideal = [=](double x, double y) {
    const double units = std::abs(x * a.scale - y * b.scale) / unit;
    const double real = units * units * multiplier;
    const double rounded = a.scale == b.scale ? 0 : 0.75;
    return Steps{real,
                 rescale_slack(multiplier, real) + (2 * units + rounded) * rounded * multiplier};
  };
  return elementwise({"squared_difference", exact, ideal}, {a, b}, to);
}

Rounded prelu(const Affine& x, const Affine& slope, const Bounded& to) {
  const double positive = quotient(x.scale, 1, to.scale);
  const double negative = quotient(x.scale, slope.scale, to.scale);
  const auto exact = [=](Rounding rounding) {
    const Multiplier up = multiplier_of(quotient(x.scale, 1, to.scale, rounding));
    const Multiplier down = multiplier_of(quotient(x.scale, slope.scale, to.scale, rounding));
    return [=](int64_t a, int64_t b) {
      return a >= 0 ? scale(a, up, rounding) : scale(a * b, down, rounding);
    };
  };
  const auto ideal = [=](double a, double b) {
    const double real = a >= 0 ? a * positive : a * b * negative;
    return Steps{real, rescale_slack(a >= 0 ? positive : negative, real)};
  };
  return elementwise({"prelu", exact, ideal}, {x, slope}, to);
}

Rounded compare(Relation relation, const Affine& a, const Affine& b) {
  const auto holds = [relation](auto x, auto y) {
    if (relation == Relation::equal || relation == Relation::not_equal) {
      return (x == y) == (relation == Relation::equal);
    }
    return relation == Relation::less ? x < y : x <= y;
  };
  // TFLite compares the real values to the nearest 1/256, but orders int16 by its integers.
  const bool takes_integers =
      a.dtype == DType::i16 && (relation == Relation::less || relation == Relation::less_equal);
  const auto exact = [=](Rounding rounding) -> Math::Exact {
    if (takes_integers)
      return [=](int64_t x, int64_t y) { return holds(x + a.zero_point, y + b.zero_point); };
    return [=, of_a = multiplier_of(a.scale), of_b = multiplier_of(b.scale)](int64_t x, int64_t y) {
      return int64_t{holds(scale(x << 8, of_a, rounding), scale(y << 8, of_b, rounding))};
    };
  };
  const auto ideal = [=](double x, double y) {
    return Steps{holds(x * a.scale, y * b.scale) ? 1.0 : 0.0};
  };
  return elementwise({"compare", exact, ideal}, {a, b}, {{DType::boolean}, 0, 1});
}

}  // namespace assay::fixed
