// Operations on expressions, so that a rule reads like its formula. Each appends canonical nodes.
// Operands broadcast, and a plain number takes the type of the expression beside it.
#pragma once

#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/unary.h"
#include "kernels/movement/pad.h"
#include "kernels/reduction/reduce.h"
#include "lower/builder.h"

namespace assay {

/// An expression or a number.
class Operand {
 public:
  Operand(Expr expr) : expr_(expr) {}          // NOLINT(google-explicit-constructor)
  Operand(double number) : number_(number) {}  // NOLINT(google-explicit-constructor)
  /// One of the two must be an expression.
  Expr beside(const Operand& other) const;

 private:
  Expr expr_;
  double number_ = 0;
};

/// A scalar of the type of `x`.
Expr literal_like(Expr x, double value);
/// An i64 vector.
Expr integers(Builder& builder, const Dims& values);

Expr unary(Function function, Expr x, double alpha = 1, double beta = 0);
Expr binary(Operation operation, const Operand& a, const Operand& b);
Expr compare(Relation relation, const Operand& a, const Operand& b);

// clang-format off
inline Expr operator-(Expr x) { return unary(Function::negate, x); }
inline Expr operator+(const Operand& a, const Operand& b) { return binary(Operation::add, a, b); }
inline Expr operator-(const Operand& a, const Operand& b) { return binary(Operation::subtract, a, b); }
inline Expr operator*(const Operand& a, const Operand& b) { return binary(Operation::multiply, a, b); }
inline Expr operator/(const Operand& a, const Operand& b) { return binary(Operation::divide, a, b); }
inline Expr operator%(const Operand& a, const Operand& b) { return binary(Operation::floor_remainder, a, b); }
inline Expr operator&(const Operand& a, const Operand& b) { return binary(Operation::bit_and, a, b); }
inline Expr operator|(const Operand& a, const Operand& b) { return binary(Operation::bit_or, a, b); }
inline Expr operator<(const Operand& a, const Operand& b) { return compare(Relation::less, a, b); }
inline Expr operator>(const Operand& a, const Operand& b) { return compare(Relation::less, b, a); }
inline Expr operator<=(const Operand& a, const Operand& b) { return compare(Relation::less_equal, a, b); }
inline Expr operator>=(const Operand& a, const Operand& b) { return compare(Relation::less_equal, b, a); }
inline Expr equal(const Operand& a, const Operand& b) { return compare(Relation::equal, a, b); }
inline Expr not_equal(const Operand& a, const Operand& b) { return compare(Relation::not_equal, a, b); }
inline Expr logical_not(Expr x) { return unary(Function::bit_not, x); }
inline Expr max(const Operand& a, const Operand& b) { return binary(Operation::max, a, b); }
inline Expr min(const Operand& a, const Operand& b) { return binary(Operation::min, a, b); }
inline Expr clamp(Expr x, const Operand& low, const Operand& high) { return min(max(x, low), high); }
inline Expr abs(Expr x) { return unary(Function::abs, x); }
inline Expr sqrt(Expr x) { return unary(Function::sqrt, x); }
inline Expr exp(Expr x) { return unary(Function::exp, x); }
inline Expr log(Expr x) { return unary(Function::log, x); }
// clang-format on

Expr multiply_add(Expr a, const Operand& b, const Operand& c);
/// `x` times `factor`, and `x` itself if that is 1.
Expr scaled(Expr x, double factor);
Expr select(Expr condition, const Operand& if_true, const Operand& if_false);

/// A cast, from the unrounded value. To its own type, it rounds `x` here and now: for wherever a
/// definition names a precision.
Expr convert(Expr x, DType to);

// Sizes. A single size is an i64 vector of one element, and a constant if it is known.
Expr shape_of(Expr x);
Expr size_of(Expr x, int64_t axis);
/// Numbers, sizes and integer vectors or scalars, joined into one i64 vector.
Expr sizes(Builder& builder, const std::vector<Operand>& parts);
/// 0, 1, ..., count - 1 as i64.
Expr iota(Expr count);

/// One size may be -1; 0 means 0.
Expr reshape(Expr x, const std::vector<Operand>& shape);
/// `axes` are those of the result.
Expr unsqueeze(Expr x, const Dims& axes);
Expr squeeze(Expr x, const Dims& axes);
/// Merges axes [first, last) into one, which has size 1 if there are none.
Expr merge_axes(Expr x, int first, int last);
/// Splits one axis into several.
Expr split_axis(Expr x, int64_t axis, const std::vector<Operand>& parts);
/// A vector, given trailing axes of size 1 so that it broadcasts along `axis` of a `rank` tensor.
Expr along_axis(Expr vector, int64_t axis, int rank);

Expr transpose(Expr x, const Dims& order);
Expr move_axis(Expr x, int64_t from, int64_t to);
Expr broadcast(Expr x, Expr shape);
constexpr double kToTheEnd = 0x1p62;
Expr slice(Expr x, int64_t axis, const Operand& start, const Operand& end, int64_t step = 1);
Expr concat(const Exprs& parts, int64_t axis);
Expr pad(Expr x, int64_t axis, const Operand& before, const Operand& after, double fill = 0);
Expr gather(Expr x, Expr indices, int64_t axis = 0);
/// The slice at `index`, without that axis.
Expr pick(Expr x, int64_t axis, int64_t index);

Expr reduce(Reduction reduction, Expr x, const Dims& axes, bool keep_axes = false);
Expr softmax(Expr x, int64_t axis);

}  // namespace assay
