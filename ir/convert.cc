#include "ir/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace assay {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A float of at most 16 bits, with a sign and subnormals.
class SmallFloat {
 public:
  explicit SmallFloat(DType type)
      : fraction_bits_(significand_bits(type) - 1),
        min_exponent_(std::ilogb(smallest_normal(type))),
        sign_(1U << (bit_width(type) - 1)),
        has_infinity_(is_half(type) || type == DType::f8e5m2),
        has_nan_(type != DType::f4e2m1),
        nan_is_minus_zero_(type == DType::f8e4m3fnuz || type == DType::f8e5m2fnuz),
        largest_(magnitude_code(highest(type))) {}

  double decode(uint32_t code) const {
    if (nan_is_minus_zero_ && code == sign_) return kNan;
    const uint32_t magnitude = code & (sign_ - 1);
    const double sign = (code & sign_) != 0 ? -1 : 1;
    if (magnitude > largest_) {
      return has_infinity_ && magnitude == largest_ + 1 ? sign * kInfinity
                                                        : std::copysign(kNan, sign);
    }
    const int binade = std::max(static_cast<int>(magnitude >> fraction_bits_) - 1, 0);
    const uint32_t significand = magnitude - (static_cast<uint32_t>(binade) << fraction_bits_);
    return sign * significand * power_of_two(binade + min_exponent_ - fraction_bits_);
  }

  uint32_t encode(double x) const {
    const uint32_t sign = std::signbit(x) ? sign_ : 0;
    if (std::isnan(x)) return nan_code(sign);
    const uint32_t magnitude = magnitude_code(std::min(std::abs(x), 0x1p200));
    if (magnitude <= largest_) return magnitude == 0 && nan_is_minus_zero_ ? 0 : sign | magnitude;
    if (has_infinity_) return sign | (largest_ + 1);
    return has_nan_ ? nan_code(sign) : sign | largest_;
  }

 private:
  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  /// Codes count up through the magnitudes, so a rounding that carries lands on the next binade.
  uint32_t magnitude_code(double magnitude) const {
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, min_exponent_);
    const double steps = magnitude * power_of_two(fraction_bits_ - exponent);
    const double nearest_even = (steps + 0x1p52) - 0x1p52;
    return (static_cast<uint32_t>(exponent - min_exponent_) << fraction_bits_) +
           static_cast<uint32_t>(nearest_even);
  }

  uint32_t nan_code(uint32_t sign) const {
    if (nan_is_minus_zero_ || !has_nan_) return sign_;
    return sign | (largest_ + 1) | (has_infinity_ ? 1U << (fraction_bits_ - 1) : 0);
  }

  int fraction_bits_;
  int min_exponent_;
  uint32_t sign_;
  bool has_infinity_;
  bool has_nan_;
  bool nan_is_minus_zero_;
  uint32_t largest_;
};

// float8e8m0 is a bare exponent: no sign, no zero.
double decode_exponent(uint8_t code) { return code == 255 ? kNan : std::ldexp(1.0, code - 127); }

uint8_t encode_exponent(double x) {
  if (!(x >= 0) || x >= 0x1.8p127) return 255;
  return x <= 0x1p-127 ? 0 : static_cast<uint8_t>(std::ilogb(x / 1.5) + 128);
}

int64_t truncate(double x) {
  if (std::abs(x) < 0x1p63) [[likely]]
    return static_cast<int64_t>(x);
  if (std::isnan(x)) return 0;
  return x > 0 ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int64_t>::min();
}

uint64_t truncate_unsigned(double x) {
  if (x >= 0x1p64) return std::numeric_limits<uint64_t>::max();
  return x >= 0x1p63 ? static_cast<uint64_t>(x) : static_cast<uint64_t>(truncate(x));
}

/// Rounds to odd, so that narrowing the result is the same as narrowing `x` itself.
double sticky_double(int64_t x) {
  const uint64_t magnitude = x < 0 ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x);
  if (magnitude < (1ULL << 53)) return static_cast<double>(x);
  const uint64_t kept = (magnitude & ~0x7ffULL) | ((magnitude & 0x7ff) != 0 ? 0x800 : 0);
  return std::copysign(static_cast<double>(kept), static_cast<double>(x));
}

template <class Stored, class Wide, class Decode>
void load_each(const std::byte* from, std::span<Wide> to, Decode decode) {
  for (size_t i = 0; i < to.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, from + i * sizeof(Stored), sizeof(Stored));
    to[i] = static_cast<Wide>(decode(stored));
  }
}

template <class Stored, class Wide, class Encode>
void store_each(std::span<const Wide> from, std::byte* to, Encode encode) {
  for (size_t i = 0; i < from.size(); ++i) {
    const auto stored = static_cast<Stored>(encode(from[i]));
    std::memcpy(to + i * sizeof(Stored), &stored, sizeof(Stored));
  }
}

constexpr auto kAsItIs = [](auto x) { return x; };

template <class Wide>
void widen_integers(DType type, const std::byte* from, std::span<Wide> to) {
  switch (byte_width(type) * (is_signed(type) ? -1 : 1)) {
    case -1:
      return load_each<int8_t>(from, to, kAsItIs);
    case -2:
      return load_each<int16_t>(from, to, kAsItIs);
    case -4:
      return load_each<int32_t>(from, to, kAsItIs);
    case -8:
      return load_each<int64_t>(from, to, kAsItIs);
    case 1:
      return load_each<uint8_t>(from, to, kAsItIs);
    case 2:
      return load_each<uint16_t>(from, to, kAsItIs);
    case 4:
      return load_each<uint32_t>(from, to, kAsItIs);
    default:
      return load_each<uint64_t>(from, to, kAsItIs);
  }
}

/// `whole` gives each value as an integer.
template <class Wide, class Whole>
void narrow_integers(std::span<const Wide> from, DType type, std::byte* to, Whole whole) {
  if (type == DType::boolean) return store_each<uint8_t>(from, to, [](Wide x) { return x != 0; });
  switch (const int bits = bit_width(type); bits) {
    case 8:
      return store_each<uint8_t>(from, to, whole);
    case 16:
      return store_each<uint16_t>(from, to, whole);
    case 32:
      return store_each<uint32_t>(from, to, whole);
    case 64:
      return store_each<uint64_t>(from, to, whole);
    default:
      const int64_t sign = is_signed(type) ? 1 << (bits - 1) : 0;
      return store_each<uint8_t>(
          from, to, [&](Wide x) { return ((whole(x) & ((1 << bits) - 1)) ^ sign) - sign; });
  }
}

constexpr size_t kChunk = 256;

}  // namespace

void widen(DType type, const std::byte* from, std::span<double> to) {
  if (type == DType::f64) return load_each<double>(from, to, kAsItIs);
  if (type == DType::f32) return load_each<float>(from, to, kAsItIs);
  if (!is_float(type)) return widen_integers(type, from, to);
  if (type == DType::f8e8m0) return load_each<uint8_t>(from, to, decode_exponent);
  const auto decode = [format = SmallFloat(type)](uint32_t code) { return format.decode(code); };
  if (is_half(type)) return load_each<uint16_t>(from, to, decode);
  load_each<uint8_t>(from, to, decode);
}

void widen(DType type, const std::byte* from, std::span<int64_t> to) {
  if (!is_float(type)) return widen_integers(type, from, to);
  std::array<double, kChunk> chunk;
  for (size_t first = 0; first < to.size(); first += kChunk) {
    const auto values = std::span(chunk).first(std::min(kChunk, to.size() - first));
    widen(type, from + first * byte_width(type), values);
    std::transform(values.begin(), values.end(), &to[first], truncate);
  }
}

void narrow(std::span<const double> from, DType type, std::byte* to) {
  if (type == DType::f64) return store_each<double>(from, to, kAsItIs);
  if (type == DType::f32) return store_each<float>(from, to, kAsItIs);
  if (type == DType::u64) return store_each<uint64_t>(from, to, truncate_unsigned);
  if (!is_float(type)) return narrow_integers(from, type, to, [](double x) { return truncate(x); });
  if (type == DType::f8e8m0) return store_each<uint8_t>(from, to, encode_exponent);
  const auto encode = [format = SmallFloat(type)](double x) { return format.encode(x); };
  if (is_half(type)) return store_each<uint16_t>(from, to, encode);
  store_each<uint8_t>(from, to, encode);
}

void narrow(std::span<const int64_t> from, DType type, std::byte* to) {
  if (!is_float(type)) return narrow_integers(from, type, to, kAsItIs);
  if (type == DType::f64) return store_each<double>(from, to, kAsItIs);
  std::array<double, kChunk> chunk;
  for (size_t first = 0; first < from.size(); first += kChunk) {
    const auto values = from.subspan(first, std::min(kChunk, from.size() - first));
    std::transform(values.begin(), values.end(), chunk.begin(), sticky_double);
    narrow(std::span<const double>(chunk).first(values.size()), type,
           to + first * byte_width(type));
  }
}

double round_to(DType type, double x) {
  std::array<std::byte, 8> stored{};
  narrow(std::span<const double>(&x, 1), type, stored.data());
  widen(type, stored.data(), std::span(&x, 1));
  return x;
}

}  // namespace assay
