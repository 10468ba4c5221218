// Sizes, and shapes whose rank or sizes may be unknown.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "ir/error.h"

namespace assay {

using Dim = int64_t;
using Dims = std::vector<int64_t>;

constexpr Dim kUnknown = -1;
constexpr int kMaxRank = 32;

constexpr bool may_equal(Dim a, Dim b) { return a == b || a == kUnknown || b == kUnknown; }
/// What is known of two sizes that must be equal.
constexpr Dim better_known(Dim a, Dim b) { return a == kUnknown ? b : a; }

/// Arithmetic on sizes: unknown if either is, and an error on overflow.
Dim add_dims(Dim a, Dim b);
Dim multiply_dims(Dim a, Dim b);
/// The product of the sizes on axes [first, last).
Dim product(const Dims& dims, int first = 0, int last = kMaxRank);

/// Elements between neighbours along each axis of a row-major tensor.
Dims strides_of(const Dims& dims);
/// The coordinates of a row-major position.
Dims unravel(int64_t position, const Dims& dims);

/// Checks an axis that may count from the end, and gives it counted from the start.
int normalize_axis(int64_t axis, int rank);
/// The same for several, which must differ. Their order is kept.
Dims normalize_axes(const Dims& axes, int rank);
/// first, first + 1, ..., last - 1.
Dims axis_range(int first, int last);

/// "[1,?,384]".
std::string dims_text(const Dims& dims);
/// "[0,-1,2]": for lists in which -1 is a number.
std::string list_text(const Dims& values);

class Shape {
 public:
  Shape() = default;  // even the rank is unknown
  Shape(Dims dims);   // NOLINT(google-explicit-constructor)
  Shape(std::initializer_list<Dim> dims) : Shape(Dims(dims)) {}
  static Shape of_rank(int rank) { return {Dims(rank, kUnknown)}; }

  bool has_rank() const { return has_rank_; }
  bool is_known() const;

  // These throw NotYetKnown if the rank is unknown. Sizes may be kUnknown.
  const Dims& dims() const;
  int rank() const { return static_cast<int>(dims().size()); }
  Dim dim(int64_t axis) const { return dims()[normalize_axis(axis, rank())]; }

  bool operator==(const Shape&) const = default;

 private:
  Dims dims_;
  bool has_rank_ = false;
};

bool may_equal(const Shape& a, const Shape& b);
/// All that is known of a tensor that has both shapes.
Shape better_known(const Shape& a, const Shape& b);
/// All that is known of a tensor that has one shape or the other.
Shape either(const Shape& a, const Shape& b);
/// NumPy's rule.
Shape broadcast(const Shape& a, const Shape& b);

std::string to_string(const Shape& shape);

}  // namespace assay

template <>
struct fmt::formatter<assay::Shape> : assay::FormatByToString<assay::Shape> {};
