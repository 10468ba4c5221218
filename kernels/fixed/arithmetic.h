// The scalar fixed-point arithmetic of TFLite's kernels, to the bit.
//
// A number of `bits` bits (16 or 32) with `integer_bits` before the point is held as its raw
// integer in an int64. No argument makes a routine trap: sums that TFLite lets overflow wrap.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace assay {

/// A family of kernels that round alike.
enum class Rounding : uint8_t {
  reference,  // LiteRT 2.4's reference kernels: as `twice`, but dense layers multiply by a double
  twice,      // a rounded high product and then a rounded shift, as in gemmlowp
  once,       // one rounded shift of the whole product: TFLITE_SINGLE_ROUNDING
  xnnpack,    // float32 scales, with ties to even
};
inline constexpr std::array kRoundings{Rounding::reference, Rounding::twice, Rounding::once,
                                       Rounding::xnnpack};

/// "reference", "double", "single" or "xnnpack".
std::string_view rounding_name(Rounding rounding);
std::optional<Rounding> parse_rounding(std::string_view name);

namespace fixed {

/// significand·2^(shift - 31).
struct Multiplier {
  int32_t significand = 0;
  int shift = 0;
};

/// The nearest multiplier. One below 2^-32, or that is not finite, is 0.
Multiplier multiplier_of(double real);

constexpr int64_t saturate(int64_t x, int bits = 32) {
  const int64_t limit = int64_t{1} << (bits - 1);
  return std::clamp(x, -limit, limit - 1);
}

/// x·2^count, wrapped to 32 bits.
constexpr int64_t wrapping_shift(int64_t x, int count) {
  return static_cast<int32_t>(static_cast<uint64_t>(x) << std::min(count, 32));
}

/// x / 2^count, with ties going up.
constexpr int64_t shift_half_up(int64_t x, int count) {
  return count <= 0 ? x : ((x >> std::min(count - 1, 63)) + 1) >> 1;
}

/// x / 2^count, with ties going away from zero.
constexpr int64_t shift_half_away(int64_t x, int count) {
  return count <= 0 ? x : shift_half_up(x - (x < 0 ? 1 : 0), count);
}

/// The rounded product of two fractions.
constexpr int64_t high_product(int64_t a, int64_t b, int bits = 32) {
  return saturate(shift_half_up(a * b, bits - 1), bits);
}

constexpr int64_t scale_twice(int64_t x, Multiplier by) {
  return shift_half_away(high_product(wrapping_shift(x, std::max(by.shift, 0)), by.significand),
                         -by.shift);
}

constexpr int64_t scale_once(int64_t x, Multiplier by) {
  return shift_half_up(int64_t{static_cast<int32_t>(x)} * by.significand, 31 - by.shift);
}

/// A 32-bit x times a multiplier, as the integer kernels of `rounding` do it.
constexpr int64_t scale(int64_t x, Multiplier by, Rounding rounding = Rounding::reference) {
  return rounding == Rounding::once ? scale_once(x, by) : scale_twice(x, by);
}

/// The significand, rounded to 16 bits.
constexpr int64_t short_significand(Multiplier of) {
  return saturate(shift_half_up(of.significand, 16), 16);
}

/// A 64-bit accumulator times a multiplier, of which 16 bits are kept.
constexpr int64_t scale_wide(int64_t x, Multiplier by) {
  const uint64_t product = static_cast<uint64_t>(x) * static_cast<uint64_t>(short_significand(by));
  return static_cast<int32_t>(shift_half_up(static_cast<int64_t>(product), 15 - by.shift));
}

// These give fractions: numbers without integer bits.
int64_t exp_of_negative(int64_t x, int integer_bits, int bits = 32);
int64_t logistic(int64_t x, int integer_bits, int bits = 32);
int64_t tanh(int64_t x, int integer_bits, int bits = 32);

/// 1 / x and 1 / sqrt(x), of a positive x.
Multiplier reciprocal(int64_t x, int integer_bits);
Multiplier inverse_sqrt(int64_t x);

/// The logarithm of x >= 1, from 12 integer bits to 5.
int64_t log_of_sum(int64_t x);

}  // namespace fixed
}  // namespace assay
