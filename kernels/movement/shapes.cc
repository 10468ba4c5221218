#include "kernels/movement/shapes.h"

#include <algorithm>
#include <numeric>

namespace assay {

Type ShapeOf::infer(Operands in) {
  if (!in[0].shape.has_rank()) return {DType::i64, Shape::of_rank(1)};
  MaybeInts sizes;
  for (const Dim size : in[0].dims()) {
    sizes.push_back(size == kUnknown ? std::nullopt : std::optional(size));
  }
  return Type::of_sizes(sizes);
}

Tensor ShapeOf::eval(const Call& call) { return Tensor::of_sizes(call.in[0].dims()); }

Type Iota::infer(Operands in) {
  if (!in[0].is_constant()) return {DType::i64, Shape::of_rank(1)};
  require(in[0].value.size() == 1, "a length must be one number, not {}", in[0]);
  return {DType::i64, Dims{std::max<Dim>(in[0].value.int_at(0), 0)}};
}

Tensor Iota::eval(const Call& call) {
  Tensor y = call.allocate();
  std::iota(y.as_mutable<int64_t>().begin(), y.as_mutable<int64_t>().end(), 0);
  return y;
}

Type Reshape::infer(Operands in) const {
  const Type& x = in[0];
  if (!in[1].shape.is_known()) return {x.dtype};
  const MaybeInts sizes = in[1].maybe_ints();
  Dims dims(sizes.size(), kUnknown);
  // A copied axis is on both sides, so the rest can be worked out even if its size is unknown.
  Dims rest = x.shape.has_rank() ? x.dims() : Dims{kUnknown};
  Dim given = 1;
  std::optional<size_t> open_axis;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == -1) {
      require(!open_axis, "more than one size is -1");
      open_axis = axis;
    } else if (sizes[axis] == 0 && zero_copies) {
      if (!x.shape.has_rank()) continue;
      require(axis < rest.size(), "size {} is 0, but {} has no such axis to copy", axis, x);
      dims[axis] = rest[axis];
      if (dims[axis] != 0) rest[axis] = 1;
      if (dims[axis] == 0) given = 0;
    } else {
      require(sizes[axis].value_or(0) >= 0, "size {} is {}", axis, sizes[axis].value_or(0));
      dims[axis] = sizes[axis].value_or(kUnknown);
      given = multiply_dims(given, dims[axis]);
    }
  }
  const Dim total = product(rest);
  if (total == kUnknown || given == kUnknown) return {x.dtype, dims};
  const bool fits = open_axis ? total == 0 || (given != 0 && total % given == 0) : total == given;
  if (!fits) invalid("cannot reshape {} to {}", x, list_text(dims));
  if (open_axis) dims[*open_axis] = given == 0 ? 0 : total / given;
  return {x.dtype, dims};
}

Tensor Reshape::eval(const Call& call) { return call.in[0].reshaped(call.out[0].dims()); }

std::string Regroup::attributes() const {
  std::string text;
  for (const Dims& group : groups) text += list_text(group);
  return text;
}

Type Regroup::infer(Operands in) const {
  Dims unlisted = in[0].dims();
  Dims dims(groups.size(), 1);
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const int64_t axis : groups[i]) {
      dims[i] = multiply_dims(dims[i], in[0].dim(axis));
      unlisted[axis] = 1;
    }
  }
  for (size_t axis = 0; axis < unlisted.size(); ++axis) {
    require(may_equal(unlisted[axis], 1), "cannot remove axis {} of {}: its size is not 1", axis,
            in[0]);
  }
  return {in[0].dtype, dims};
}

Tensor Regroup::eval(const Call& call) { return Reshape::eval(call); }

Shape shape_from(const Type& sizes) {
  if (!sizes.shape.is_known()) return {};
  Dims dims;
  for (const auto& size : sizes.maybe_ints()) {
    require(size.value_or(0) >= 0, "size {} is {}", dims.size(), size.value_or(0));
    dims.push_back(size.value_or(kUnknown));
  }
  return dims;
}

}  // namespace assay
