#include "ir/shape.h"

#include <algorithm>
#include <numeric>

namespace assay {
namespace {

std::string bracketed(const Dims& values, bool mark_unknown) {
  std::string text = "[";
  for (const int64_t value : values) {
    if (text.size() > 1) text += ',';
    text += mark_unknown && value == kUnknown ? "?" : std::to_string(value);
  }
  return text + "]";
}

}  // namespace

Dim add_dims(Dim a, Dim b) {
  if (a == kUnknown || b == kUnknown) return kUnknown;
  Dim sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} overflows", a, b);
  return sum;
}

Dim multiply_dims(Dim a, Dim b) {
  if (a == 0 || b == 0) return 0;
  if (a == kUnknown || b == kUnknown) return kUnknown;
  Dim result = 0;
  require(!__builtin_mul_overflow(a, b, &result), "the size {} x {} overflows", a, b);
  return result;
}

Dim product(const Dims& dims, int first, int last) {
  Dim result = 1;
  for (int axis = first; axis < std::min<int64_t>(last, std::ssize(dims)); ++axis) {
    result = multiply_dims(result, dims[axis]);
  }
  return result;
}

Dims strides_of(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) {
    strides[axis - 1] = multiply_dims(strides[axis], dims[axis]);
  }
  return strides;
}

Dims unravel(int64_t position, const Dims& dims) {
  Dims index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0;) {
    index[axis] = position % dims[axis];
    position /= dims[axis];
  }
  return index;
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims normalize_axes(const Dims& axes, int rank) {
  Dims result;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    require(std::find(result.begin(), result.end(), axis) == result.end(),
            "axis {} is listed twice", axis);
    result.push_back(axis);
  }
  return result;
}

Dims axis_range(int first, int last) {
  Dims axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::string dims_text(const Dims& dims) { return bracketed(dims, true); }
std::string list_text(const Dims& values) { return bracketed(values, false); }

Shape::Shape(Dims dims) : dims_(std::move(dims)), has_rank_(true) {
  if (dims_.size() > kMaxRank) unsupported("rank {} is past the limit of {}", rank(), kMaxRank);
  for (const Dim size : dims_) require(size >= kUnknown, "a size is negative: {}", size);
}

bool Shape::is_known() const {
  return has_rank_ && std::find(dims_.begin(), dims_.end(), kUnknown) == dims_.end();
}

const Dims& Shape::dims() const {
  if (!has_rank_) throw NotYetKnown();
  return dims_;
}

bool may_equal(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return true;
  return std::equal(a.dims().begin(), a.dims().end(), b.dims().begin(), b.dims().end(),
                    [](Dim x, Dim y) { return may_equal(x, y); });
}

Shape better_known(const Shape& a, const Shape& b) {
  require(may_equal(a, b), "the shapes {} and {} differ", a, b);
  if (!a.has_rank() || !b.has_rank()) return a.has_rank() ? a : b;
  Dims dims = a.dims();
  for (int axis = 0; axis < a.rank(); ++axis) dims[axis] = better_known(dims[axis], b.dim(axis));
  return dims;
}

Shape either(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return {};
  Dims dims = a.dims();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (dims[axis] != b.dim(axis)) dims[axis] = kUnknown;
  }
  return dims;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const Dims& shorter = a.rank() < b.rank() ? a.dims() : b.dims();
  Dims dims = a.rank() < b.rank() ? b.dims() : a.dims();
  const size_t offset = dims.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& size = dims[offset + i];
    if (shorter[i] == 1) continue;
    require(size == 1 || may_equal(size, shorter[i]), "cannot broadcast {} with {}", a, b);
    size = size == 1 ? shorter[i] : better_known(size, shorter[i]);
  }
  return dims;
}

std::string to_string(const Shape& shape) {
  return shape.has_rank() ? dims_text(shape.dims()) : "[...]";
}

}  // namespace assay
