#include "ir/type.h"

namespace assay {

Type Type::of(const Tensor& tensor) {
  if (!tensor.is_list()) return {tensor.dtype(), tensor.dims(), Form::tensor, tensor};
  // The items are not visited: a loop that appends to a list would take quadratic time.
  return {tensor.dtype(), Shape(), tensor.form(), tensor};
}

Type Type::of_sizes(const MaybeInts& sizes) {
  Type type{DType::i64, Dims{std::ssize(sizes)}};
  if (std::ssize(sizes) > kMaxTrackedElements) return type;
  Dims values;
  for (const auto& size : sizes) {
    if (!size) type.unknown |= uint64_t{1} << values.size();
    values.push_back(size.value_or(1));
  }
  type.value = Tensor::of_sizes(values);
  return type;
}

const Tensor& Type::constant() const {
  if (!is_constant()) throw NotYetKnown();
  return value;
}

MaybeInts Type::maybe_ints() const {
  if (!shape.is_known()) throw NotYetKnown();
  require(is_integer(dtype) && !is_list(), "sizes and indices must be integers, not {}", *this);
  const int64_t count = product(dims());
  require(count <= kMaxTrackedElements, "{} is too long for a list of sizes", *this);
  MaybeInts result(count);
  for (int64_t i = 0; value && i < count; ++i) {
    if ((unknown >> i & 1) == 0) result[i] = value.int_at(i);
  }
  return result;
}

bool may_equal(const Type& a, const Type& b) {
  if (a.dtype == DType::unknown || b.dtype == DType::unknown) return may_equal(a.shape, b.shape);
  return a.dtype == b.dtype && a.form == b.form && may_equal(a.shape, b.shape);
}

std::string to_string(const Type& type) {
  const std::string element = to_string(type.dtype) + to_string(type.shape);
  const bool is_optional = type.form == Form::optional_tensor || type.form == Form::optional_list;
  const bool is_sequence = type.form == Form::list || type.form == Form::optional_list;
  return fmt::format("{}{}{}", is_optional ? "optional " : "", is_sequence ? "sequence of " : "",
                     element);
}

}  // namespace assay
