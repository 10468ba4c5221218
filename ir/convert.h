// Conversion between storage types and the compute types, double and int64.
//
// This is the only file that knows the bit layout of float16, bfloat16, float8 and float4.
// Widening them is exact. Narrowing rounds once, directly from the source value, with ties to
// even. Never narrow by way of float: the second rounding can pick the wrong neighbour.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/dtype.h"

namespace assay {

/// `from` needs no alignment.
void widen(DType type, const std::byte* from, std::span<double> to);
/// Floats are truncated and saturate, NaN gives 0; u64 values and string handles keep their bits.
void widen(DType type, const std::byte* from, std::span<int64_t> to);

/// A float that overflows becomes infinity, or NaN in a type without one, or the largest value in
/// a type with neither. Integers are truncated, then wrap. Anything but zero is true.
void narrow(std::span<const double> from, DType type, std::byte* to);
void narrow(std::span<const int64_t> from, DType type, std::byte* to);

/// The value that `x` has once stored as `type`.
double round_to(DType type, double x);

}  // namespace assay
