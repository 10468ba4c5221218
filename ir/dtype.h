// Element types. Every type is stored in whole bytes and computed as double or int64.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/error.h"

namespace assay {

enum class DType : uint8_t {
  unknown,
  f64,
  f32,
  f16,
  bf16,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  f4e2m1,
  boolean,
  i2,
  u2,
  i4,
  u4,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  string,  // an 8-byte handle: see ir/strings.h
};

constexpr bool is_float(DType type) { return type >= DType::f64 && type <= DType::f4e2m1; }
constexpr bool is_half(DType type) { return type == DType::f16 || type == DType::bf16; }
constexpr bool is_integer(DType type) { return type >= DType::i2 && type <= DType::u64; }
bool is_signed(DType type);

/// Bytes that one element takes in a tensor. Integers of 2 and 4 bits take one, sign-extended.
int byte_width(DType type);
/// Bits that one element takes when packed in a file.
int bit_width(DType type);

/// Bits of a float's significand, the leading one included: 24 for f32.
int significand_bits(DType type);
/// The largest relative error of one rounding: 2^-24 for f32, and 0 for anything but a float.
double unit_roundoff(DType type);
double smallest_normal(DType type);
/// The ends of the finite range. Those of 64-bit integers are rounded.
double lowest(DType type);
double highest(DType type);

/// "f32", "i64", "bool": the names in messages, reports and the runner protocol.
std::string to_string(DType type);
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace assay

template <>
struct fmt::formatter<assay::DType> : assay::FormatByToString<assay::DType> {};
