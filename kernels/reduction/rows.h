// A tensor as rows of doubles, one for each group of elements that a reduction combines.
#pragma once

#include <functional>
#include <span>

#include "ir/tensor.h"

namespace assay {

class Rows {
 public:
  /// A row runs over `axes`, in row-major order.
  Rows(const Tensor& x, const Dims& axes);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  /// The elements row by row, as they are stored.
  const Tensor& elements() const { return elements_; }

  /// One number for each row, in a tensor of `dims`.
  Tensor reduce(DType dtype, const Dims& dims,
                const std::function<double(std::span<double> row)>& combine) const;

  /// A tensor like the original, from `change`, which rewrites some whole rows in place. Short rows
  /// come many at a time, so that vector code pays.
  Tensor map(DType dtype, const std::function<void(std::span<double> rows)>& change) const;

  /// Puts elements that are ordered like `elements` back in the original order of axes.
  Tensor restore(const Tensor& ordered) const;

 private:
  void for_each_chunk(const std::function<void(int64_t row, std::span<double>)>& work) const;

  Dims order_;
  Tensor elements_;
  int64_t count_;
  int64_t length_;
};

/// The shape left by reducing `axes`.
Shape reduced_shape(const Shape& shape, const Dims& axes, bool keep_axes);

}  // namespace assay
