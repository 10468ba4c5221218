#include "ir/dtype.h"

#include <array>
#include <cmath>
#include <limits>

namespace assay {
namespace {

struct Row {
  std::string_view name;
  int bits;
  bool has_sign;
  int significand = 0;
  int min_exponent = 0;
  double largest = 0;
};

constexpr std::array<Row, 25> kRows = {{
    {"?", 0, false},
    {"f64", 64, true, 53, -1022, std::numeric_limits<double>::max()},
    {"f32", 32, true, 24, -126, std::numeric_limits<float>::max()},
    {"f16", 16, true, 11, -14, 65504},
    {"bf16", 16, true, 8, -126, 0x1.fep127},
    {"f8e4m3fn", 8, true, 4, -6, 448},
    {"f8e4m3fnuz", 8, true, 4, -7, 240},
    {"f8e5m2", 8, true, 3, -14, 57344},
    {"f8e5m2fnuz", 8, true, 3, -15, 57344},
    {"f8e8m0", 8, false, 1, -127, 0x1p127},
    {"f4e2m1", 4, true, 2, 0, 6},
    {"bool", 8, false},
    {"i2", 2, true},
    {"u2", 2, false},
    {"i4", 4, true},
    {"u4", 4, false},
    {"i8", 8, true},
    {"u8", 8, false},
    {"i16", 16, true},
    {"u16", 16, false},
    {"i32", 32, true},
    {"u32", 32, false},
    {"i64", 64, true},
    {"u64", 64, false},
    {"string", 64, false},
}};
static_assert(kRows.size() == static_cast<size_t>(DType::string) + 1);

const Row& row(DType type) { return kRows[static_cast<size_t>(type)]; }

}  // namespace

bool is_signed(DType type) { return row(type).has_sign; }
int byte_width(DType type) { return (row(type).bits + 7) / 8; }
int bit_width(DType type) { return row(type).bits; }
int significand_bits(DType type) { return row(type).significand; }

double unit_roundoff(DType type) {
  return is_float(type) ? std::ldexp(1.0, -row(type).significand) : 0.0;
}

double smallest_normal(DType type) {
  return is_float(type) ? std::ldexp(1.0, row(type).min_exponent) : 0.0;
}

double highest(DType type) {
  if (is_float(type)) return row(type).largest;
  if (type == DType::boolean) return 1;
  return std::ldexp(1.0, bit_width(type) - (is_signed(type) ? 1 : 0)) - 1;
}

double lowest(DType type) {
  if (type == DType::f8e8m0) return smallest_normal(type);
  if (!is_signed(type)) return 0;
  return is_float(type) ? -highest(type) : -std::ldexp(1.0, bit_width(type) - 1);
}

std::string to_string(DType type) { return std::string(row(type).name); }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 1; i < kRows.size(); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace assay
