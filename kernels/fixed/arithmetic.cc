#include "kernels/fixed/arithmetic.h"

#include <bit>
#include <cmath>

namespace assay {

std::string_view rounding_name(Rounding rounding) {
  constexpr std::string_view kNames[] = {"reference", "double", "single", "xnnpack"};
  return kNames[static_cast<int>(rounding)];
}

std::optional<Rounding> parse_rounding(std::string_view name) {
  for (const Rounding rounding : kRoundings) {
    if (rounding_name(rounding) == name) return rounding;
  }
  return std::nullopt;
}

namespace fixed {
namespace {

constexpr int64_t kSqrtHalf = 1518500250;

/// Arithmetic on numbers of one width.
struct Width {
  int bits;

  int64_t times(int64_t a, int64_t b) const { return high_product(a, b, bits); }
  int64_t doubled(int64_t x, int count) const { return saturate(x << count, bits); }
  int64_t one(int integer_bits) const { return doubled(1, bits - 1 - integer_bits); }
  /// From its 32-bit form.
  int64_t constant(int64_t raw) const { return shift_half_away(raw, 32 - bits); }
};

int64_t half_sum(int64_t a, int64_t b) { return shift_half_away(a + b, 1); }
int leading_zeros(int64_t x) { return std::countl_zero(static_cast<uint32_t>(x)); }

/// On [-1/4, 0): four terms of the series about -1/8.
int64_t exp_near_zero(int64_t a, Width w) {
  const int64_t exp_of_centre = w.constant(1895147668);
  const int64_t third = w.constant(715827883);
  const int64_t x = a + w.one(3);
  const int64_t x2 = w.times(x, x);
  const int64_t high_terms = shift_half_away(w.times(x2, x2), 2) + w.times(x2, x);
  const int64_t series = x + shift_half_away(w.times(high_terms, third) + x2, 1);
  return saturate(exp_of_centre + w.times(exp_of_centre, series), w.bits);
}

/// 2 / (1 + a) with two integer bits, by three Newton steps from 48/17 - 32/17·d.
int64_t two_over_one_plus(int64_t a, Width w) {
  const int64_t d = half_sum(a, w.one(0));
  int64_t x = w.constant(1515870810) + w.times(d, w.constant(-1010580540));
  for (int step = 0; step < 3; ++step) x += w.doubled(w.times(x, w.one(2) - w.times(d, x)), 2);
  return x;
}

int64_t one_over_one_plus(int64_t a, Width w) { return w.doubled(two_over_one_plus(a, w), 1); }

}  // namespace

Multiplier multiplier_of(double real) {
  if (!std::isfinite(real)) return {};
  int shift = 0;
  int64_t significand = std::llround(std::frexp(real, &shift) * 0x1p31);
  if (significand == int64_t{1} << 31) {
    significand /= 2;
    ++shift;
  }
  return shift < -31 ? Multiplier{} : Multiplier{static_cast<int32_t>(significand), shift};
}

int64_t exp_of_negative(int64_t x, int integer_bits, int bits) {
  // exp(-1/4), exp(-1/2), ..., exp(-16).
  constexpr int64_t kPowers[] = {1672461947, 1302514674, 790015084, 290630308,
                                 39332535,   720401,     242};
  const Width w{bits};
  if (x >= 0) return w.one(0);
  const int64_t quarter = w.one(integer_bits + 2);
  if (x < -128 * quarter) return 0;
  const int64_t near_zero = (x & (quarter - 1)) - quarter;
  const int64_t quarters = (near_zero - x) / quarter;
  int64_t result = exp_near_zero(w.doubled(near_zero, integer_bits), w);
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters >> bit & 1) != 0) result = w.times(result, w.constant(kPowers[bit]));
  }
  return result;
}

int64_t logistic(int64_t x, int integer_bits, int bits) {
  const Width w{bits};
  if (x == 0) return w.one(1);
  const int64_t upper = one_over_one_plus(exp_of_negative(-std::abs(x), integer_bits, bits), w);
  return x > 0 ? upper : w.one(0) - upper;
}

int64_t tanh(int64_t x, int integer_bits, int bits) {
  const Width w{bits};
  if (x == 0) return 0;
  const int64_t decay = exp_of_negative(-std::abs(x), integer_bits + 1, bits);
  const int64_t size = w.doubled(two_over_one_plus(decay, w) - w.one(2), 2);
  return x > 0 ? size : -size;
}

Multiplier reciprocal(int64_t x, int integer_bits) {
  const int zeros = leading_zeros(x);
  const int64_t fraction = wrapping_shift(x, zeros) & 0x7fffffff;
  return {static_cast<int32_t>(one_over_one_plus(fraction, {32})), zeros - integer_bits};
}

Multiplier inverse_sqrt(int64_t x) {
  if (x <= 1) return {INT32_MAX, 0};
  const Width w{32};
  int shift = -11;
  for (; x >= 1 << 29; x /= 4) --shift;
  for (; x < 1 << 27; x *= 4) ++shift;
  // Five Newton steps from 1, with three integer bits.
  const int64_t half_x = shift_half_away(x >> 1, 1);
  int64_t root = w.one(3);
  for (int step = 0; step < 5; ++step) {
    const int64_t cube = w.doubled(w.times(w.times(root, root), root), 6);
    root = w.doubled(w.times(3 * w.one(4), root) - w.times(half_x, cube), 3);
  }
  root = wrapping_shift(w.times(root, kSqrtHalf), std::max(shift, 0));
  return {static_cast<int32_t>(root), std::min(shift, 0)};
}

int64_t log_of_sum(int64_t x) {
  constexpr int64_t kLog2 = 1488522236;
  constexpr int64_t kFourthRootOfHalf = 1805811301;
  const Width w{32};
  if (x <= 0) return 0;

  // x = r·2^(exponent + 1/4), with the exponent a multiple of 1/2 and r near 2^(-1/4).
  const int zeros = leading_zeros(x);
  const int spare = leading_zeros(w.times(x, kSqrtHalf)) - 1;
  const int64_t r =
      std::min(w.doubled(w.times(w.doubled(x, zeros - 1), kSqrtHalf), 1), w.doubled(x, spare));
  const int64_t exponent =
      std::max(w.doubled(12 - zeros, 25) + w.one(8), w.doubled(12 - spare, 25) - w.one(8));

  // A Padé approximant about that point.
  const int64_t p = half_sum(r, kFourthRootOfHalf);
  const int64_t q = 2 * (r - kFourthRootOfHalf);
  const int64_t q2 = w.times(q, q);
  const int64_t numerator = w.times(q, r) + w.times(w.times(q, q2), 117049297);
  const int64_t denominator_less_one =
      w.times(p, 1057819769 + q + w.times(127690142, q2)) + w.times(638450708, q);
  const int64_t rest =
      w.times(shift_half_away(numerator, 6), one_over_one_plus(denominator_less_one, w));
  return w.doubled(w.times(exponent, kLog2) + rest, 1);
}

}  // namespace fixed
}  // namespace assay
