#include "lower/expr.h"

#include <algorithm>

#include "ir/convert.h"
#include "kernels/elementwise/convert.h"
#include "kernels/indexing/gather.h"
#include "kernels/movement/movement.h"
#include "kernels/movement/shapes.h"
#include "kernels/reduction/normalize.h"

namespace assay {
namespace {

Exprs pair_up(const Operand& a, const Operand& b) {
  Exprs pair{a.beside(b), b.beside(a)};
  require(pair[0].dtype() == pair[1].dtype() || is_float(pair[0].dtype()),
          "the operands {} and {} have different types", pair[0].type(), pair[1].type());
  return pair;
}

bool contains(const Dims& axes, int64_t axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

Expr regroup(Expr x, std::vector<Dims> groups) {
  return x.builder().emit(Regroup{std::move(groups)}, {x});
}

}  // namespace

Expr Operand::beside(const Operand& other) const {
  if (expr_) return expr_;
  if (!other.expr_) throw InternalError("a number has no expression beside it");
  return literal_like(other.expr_, number_);
}

Expr literal_like(Expr x, double value) {
  const DType dtype = x.dtype();
  require(dtype != DType::string, "{} holds no numbers", x.type());
  const bool must_be_wide = is_float(dtype) && round_to(dtype, value) != value;
  return x.builder().constant(Tensor::scalar(must_be_wide ? DType::f64 : dtype, value), dtype);
}

Expr integers(Builder& builder, const Dims& values) {
  return builder.constant(Tensor::of_sizes(values));
}

Expr unary(Function function, Expr x, double alpha, double beta) {
  return x.builder().emit(Unary{function, alpha, beta}, {x});
}

Expr binary(Operation operation, const Operand& a, const Operand& b) {
  const Exprs operands = pair_up(a, b);
  return operands[0].builder().emit(Binary{operation}, operands);
}

Expr compare(Relation relation, const Operand& a, const Operand& b) {
  const Exprs operands = pair_up(a, b);
  return operands[0].builder().emit(Compare{relation}, operands);
}

Expr multiply_add(Expr a, const Operand& b, const Operand& c) {
  if (!is_float(a.dtype())) return a * b + c;
  return a.builder().emit(MultiplyAdd{}, {a, b.beside(a), c.beside(a)});
}

Expr scaled(Expr x, double factor) {
  if (factor == 1) return x;
  if (is_float(x.dtype())) return x * factor;
  return convert(convert(x, DType::f64) * factor, x.dtype());
}

Expr select(Expr condition, const Operand& if_true, const Operand& if_false) {
  return condition.builder().emit(Select{},
                                  {if_true.beside(if_false), if_false.beside(if_true), condition});
}

Expr convert(Expr x, DType to) {
  if (x.builder().graph().values[x.id()].type.dtype == to && x.dtype() == to) return x;
  return x.builder().emit(Convert{to, x.dtype() == to}, {x});
}

Expr shape_of(Expr x) {
  if (x.shape().is_known()) return integers(x.builder(), x.shape().dims());
  return x.builder().emit(ShapeOf{}, {x});
}

Expr size_of(Expr x, int64_t axis) {
  if (x.shape().has_rank() && x.dim(axis) != kUnknown) return integers(x.builder(), {x.dim(axis)});
  return gather(shape_of(x), integers(x.builder(), {axis}));
}

Expr sizes(Builder& builder, const std::vector<Operand>& parts) {
  const Expr none = integers(builder, {});
  Exprs vectors;
  for (const Operand& operand : parts) {
    const Expr part = convert(operand.beside(none), DType::i64);
    if (part.is_constant()) {
      vectors.push_back(integers(builder, part.constant().ints()));
    } else {
      const bool is_vector = part.shape().has_rank() && part.rank() == 1;
      vectors.push_back(is_vector ? part
                                  : builder.emit(Reshape{}, {part, integers(builder, {-1})}));
    }
  }
  if (!std::all_of(vectors.begin(), vectors.end(), [](Expr x) { return x.is_constant(); })) {
    return concat(vectors, 0);
  }
  Dims known;
  for (const Expr& vector : vectors) {
    for (const int64_t size : vector.constant().ints()) known.push_back(size);
  }
  return integers(builder, known);
}

Expr iota(Expr count) { return count.builder().emit(Iota{}, {count}); }

Expr reshape(Expr x, const std::vector<Operand>& shape) {
  return x.builder().emit(Reshape{}, {x, sizes(x.builder(), shape)});
}

Expr unsqueeze(Expr x, const Dims& axes) {
  if (axes.empty()) return x;
  std::vector<Dims> groups(x.rank() + axes.size());
  const Dims added = normalize_axes(axes, static_cast<int>(groups.size()));
  for (int64_t axis = 0, source = 0; axis < std::ssize(groups); ++axis) {
    if (!contains(added, axis)) groups[axis] = {source++};
  }
  return regroup(x, std::move(groups));
}

Expr squeeze(Expr x, const Dims& axes) {
  if (axes.empty()) return x;
  const Dims removed = normalize_axes(axes, x.rank());
  std::vector<Dims> groups;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(removed, axis)) groups.push_back({axis});
  }
  return regroup(x, std::move(groups));
}

Expr merge_axes(Expr x, int first, int last) {
  require(0 <= first && first <= last && last <= x.rank(), "{} has no axes {} to {}", x.type(),
          first, last);
  if (last == first + 1) return x;
  std::vector<Dims> groups;
  for (int axis = 0; axis < first; ++axis) groups.push_back({axis});
  groups.push_back(axis_range(first, last));
  for (int axis = last; axis < x.rank(); ++axis) groups.push_back({axis});
  return regroup(x, std::move(groups));
}

Expr split_axis(Expr x, int64_t axis, const std::vector<Operand>& parts) {
  const int split = normalize_axis(axis, x.rank());
  std::vector<Operand> shape;
  for (int i = 0; i < x.rank(); ++i) {
    if (i == split) shape.insert(shape.end(), parts.begin(), parts.end());
    if (i != split) shape.emplace_back(size_of(x, i));
  }
  return reshape(x, shape);
}

Expr along_axis(Expr vector, int64_t axis, int rank) {
  require(vector.rank() == 1, "expected a vector, but got {}", vector.type());
  return unsqueeze(vector, axis_range(1, rank - normalize_axis(axis, rank)));
}

Expr transpose(Expr x, const Dims& order) { return x.builder().emit(Transpose{order}, {x}); }

Expr move_axis(Expr x, int64_t from, int64_t to) {
  const int source = normalize_axis(from, x.rank());
  const int target = normalize_axis(to, x.rank());
  if (source == target) return x;
  Dims order = axis_range(0, x.rank());
  order.erase(order.begin() + source);
  order.insert(order.begin() + target, source);
  return transpose(x, order);
}

Expr broadcast(Expr x, Expr shape) { return x.builder().emit(Broadcast{}, {x, shape}); }

Expr slice(Expr x, int64_t axis, const Operand& start, const Operand& end, int64_t step) {
  Builder& builder = x.builder();
  return builder.emit(Slice{{axis}}, {x, sizes(builder, {start}), sizes(builder, {end}),
                                      integers(builder, {step})});
}

Expr concat(const Exprs& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  if (parts.size() > 1) return parts[0].builder().emit(Concat{axis}, parts);
  if (parts[0].shape().has_rank()) normalize_axis(axis, parts[0].rank());
  return parts[0];
}

Expr pad(Expr x, int64_t axis, const Operand& before, const Operand& after, double fill) {
  return x.builder().emit(Pad{{axis}},
                          {x, literal_like(x, fill), sizes(x.builder(), {before, after})});
}

Expr gather(Expr x, Expr indices, int64_t axis) {
  return x.builder().emit(Gather{axis}, {x, indices});
}

Expr pick(Expr x, int64_t axis, int64_t index) {
  return gather(x, x.builder().constant(Tensor::from_ints(DType::i64, {}, {index})), axis);
}

Expr reduce(Reduction reduction, Expr x, const Dims& axes, bool keep_axes) {
  return x.builder().emit(Reduce{reduction, axes, keep_axes}, {x});
}

Expr softmax(Expr x, int64_t axis) { return x.builder().emit(Softmax{{axis}}, {x}); }

}  // namespace assay
