// A value at run time: an element type, sizes and a shared row-major buffer, or a list of values.
//
// Copies share the buffer. Only the code that allocated a tensor writes to it, before sharing it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/bytes.h"
#include "ir/dtype.h"
#include "ir/shape.h"

namespace assay {

/// An optional is a list of at most one item.
enum class Form : uint8_t { tensor, list, optional_tensor, optional_list };

class Tensor;
using Tensors = std::vector<Tensor>;

class Tensor {
 public:
  Tensor() = default;  // no value at all

  /// The elements are not initialized. A tensor larger than the machine's memory is refused.
  static Tensor allocate(DType dtype, Dims dims);
  static Tensor zeros(DType dtype, Dims dims);
  /// Shares `bytes`, which must have the right size. Only small or non-float data that is not
  /// aligned is copied.
  static Tensor over(DType dtype, Dims dims, const Bytes& bytes);
  static Tensor from_doubles(DType dtype, Dims dims, const std::vector<double>& values);
  static Tensor from_ints(DType dtype, Dims dims, const std::vector<int64_t>& values);
  static Tensor from_strings(Dims dims, const std::vector<std::string>& values);
  static Tensor scalar(DType dtype, double value) { return from_doubles(dtype, {}, {value}); }
  /// An i64 vector.
  static Tensor of_sizes(const Dims& values);
  /// `dtype` is that of the tensors inside.
  static Tensor list(DType dtype, Tensors items, Form form = Form::list);

  explicit operator bool() const { return dtype_ != DType::unknown; }
  DType dtype() const { return dtype_; }
  Form form() const { return form_; }
  bool is_list() const { return form_ != Form::tensor; }
  const Tensors& items() const;

  const Dims& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  Dim dim(int64_t axis) const { return dims_[normalize_axis(axis, rank())]; }
  int64_t size() const { return size_; }
  size_t byte_size() const { return size_ * byte_width(dtype_); }

  const std::byte* data() const { return data_; }
  std::byte* mutable_data() { return const_cast<std::byte*>(data_); }
  Bytes bytes() const { return {{reinterpret_cast<const char*>(data_), byte_size()}, owner_}; }

  /// The elements as they are stored: T must be the storage type.
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data_), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<T> as_mutable() {
    return {reinterpret_cast<T*>(mutable_data()), static_cast<size_t>(size_)};
  }

  // Any storage type, by the rules of ir/convert.h. `first` is a row-major position.
  void read(int64_t first, std::span<double> to) const;
  void read(int64_t first, std::span<int64_t> to) const;
  void write(int64_t first, std::span<const double> from);
  void write(int64_t first, std::span<const int64_t> from);
  double at(int64_t position) const;
  int64_t int_at(int64_t position) const;
  std::vector<double> doubles() const;
  std::vector<int64_t> ints() const;

  /// Shares the buffer.
  Tensor reshaped(Dims dims) const;
  /// A copy that the caller may write to.
  Tensor clone() const;

 private:
  Tensor(DType dtype, Dims dims);

  DType dtype_ = DType::unknown;
  Form form_ = Form::tensor;
  Dims dims_;
  int64_t size_ = 0;
  const std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

/// The same type, sizes and bits.
bool identical(const Tensor& a, const Tensor& b);

/// "f32[1,128,384]".
std::string to_string(const Tensor& tensor);

}  // namespace assay

template <>
struct fmt::formatter<assay::Tensor> : assay::FormatByToString<assay::Tensor> {};
