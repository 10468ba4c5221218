// Elementwise arithmetic on quantized numbers. Operands broadcast.
#pragma once

#include "kernels/elementwise/binary.h"
#include "kernels/fixed/rounded.h"

namespace assay::fixed {

/// A function of one or two operands, from their distances to their zero points to a number of
/// steps of the result. With one operand, `b` is 0.
struct Math {
  using Exact = std::function<int64_t(int64_t a, int64_t b)>;
  std::string_view name;
  std::function<Exact(Rounding)> exact;
  std::function<Steps(double a, double b)> ideal;
};

/// A function of one 8-bit operand runs from a table.
Rounded elementwise(const Math& math, const std::vector<Affine>& from, const Bounded& to);

/// `slope` applies to negative numbers: 1 changes only the scale, and -1 gives the magnitude.
Rounded leaky(float slope, const Affine& from, const Bounded& to);
/// The same change of scale, as QUANTIZE does it.
Rounded requantize(const Affine& from, const Bounded& to);
/// The same in float32, as a concatenation does it.
Rounded requantize_in_float(const Affine& from, const Bounded& to);
/// From the sum of `count` raw elements to their quantized sum or mean.
Rounded total(int64_t count, bool is_mean, const Affine& from, const Bounded& to);

/// `powers_of_two`: 16-bit operands whose scales are powers of two are only shifted.
Rounded add(const Affine& a, const Affine& b, const Bounded& to, bool subtracts,
            bool powers_of_two);
Rounded multiply(const Affine& a, const Affine& b, const Bounded& to);
Rounded divide(const Affine& a, const Affine& b, const Bounded& to);
Rounded squared_difference(const Affine& a, const Affine& b, const Bounded& to);
Rounded prelu(const Affine& x, const Affine& slope, const Bounded& to);
/// Gives bool.
Rounded compare(Relation relation, const Affine& a, const Affine& b);

/// The exponent of a scale that is within 0.1% of a power of two.
std::optional<int> exponent_of(float scale);

}  // namespace assay::fixed
