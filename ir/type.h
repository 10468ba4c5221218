// What is known of a value before it is computed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace assay {

/// Tensors this small are followed element by element, which carries sizes through a graph.
constexpr int64_t kMaxTrackedElements = 64;

using MaybeInts = std::vector<std::optional<int64_t>>;

struct Type {
  DType dtype = DType::unknown;
  Shape shape;               // for a list, what its tensors have in common
  Form form = Form::tensor;  //
  Tensor value;              // present if any element is known
  uint64_t unknown = 0;      // bit i: element i of `value` is only a placeholder

  static Type of(const Tensor& tensor);
  /// An i64 vector.
  static Type of_sizes(const MaybeInts& sizes);

  int rank() const { return shape.rank(); }
  Dim dim(int64_t axis) const { return shape.dim(axis); }
  const Dims& dims() const { return shape.dims(); }
  bool is_list() const { return form != Form::tensor; }

  bool is_constant() const { return value && unknown == 0; }
  /// Throws NotYetKnown unless every element is known.
  const Tensor& constant() const;
  /// The elements of a short integer tensor. Throws NotYetKnown if even their number is unknown.
  MaybeInts maybe_ints() const;

  Type without_value() const { return {dtype, shape, form}; }
};
using Types = std::vector<Type>;

/// Whether one value could have both types.
bool may_equal(const Type& a, const Type& b);

/// "f32[?,384]".
std::string to_string(const Type& type);

}  // namespace assay

template <>
struct fmt::formatter<assay::Type> : assay::FormatByToString<assay::Type> {};
