#include "ir/tensor.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "ir/convert.h"
#include "ir/strings.h"

namespace assay {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kLargeBytes = 4096;

int64_t machine_memory() {
  static const int64_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  return bytes;
}

}  // namespace

Tensor::Tensor(DType dtype, Dims dims) : dtype_(dtype), dims_(std::move(dims)) {
  if (dims_.size() > kMaxRank) unsupported("rank {} is past the limit of {}", rank(), kMaxRank);
  // Even an empty tensor's other sizes must multiply: kernels form strides from them.
  int64_t extent = byte_width(dtype);
  for (const Dim size : dims_) {
    if (size < 0) invalid("the shape {} has a negative size", list_text(dims_));
    extent = multiply_dims(extent, std::max<Dim>(size, 1));
  }
  size_ = product(dims_);
}

Tensor Tensor::allocate(DType dtype, Dims dims) {
  Tensor tensor(dtype, std::move(dims));
  const size_t size = tensor.byte_size();
  if (static_cast<int64_t>(size) > machine_memory()) {
    unsupported("{} needs {} MB, more than this machine has", tensor, size >> 20);
  }
  const size_t slack = size >= kLargeBytes ? kCacheLine : 1;
  auto* start = static_cast<std::byte*>(std::malloc(size + slack));
  if (start == nullptr) unsupported("out of memory for {}", tensor);
  tensor.owner_ = std::shared_ptr<void>(start, std::free);
  tensor.data_ = start + (0 - reinterpret_cast<uintptr_t>(start)) % slack;
  return tensor;
}

Tensor Tensor::zeros(DType dtype, Dims dims) {
  Tensor tensor = allocate(dtype, std::move(dims));
  std::memset(tensor.mutable_data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::over(DType dtype, Dims dims, const Bytes& bytes) {
  Tensor tensor(dtype, std::move(dims));
  require(tensor.byte_size() == bytes.size(), "{} needs {} bytes, but has {}", tensor,
          tensor.byte_size(), bytes.size());
  if (tensor.size() == 0) return allocate(dtype, tensor.dims_);
  tensor.data_ = bytes.data();
  tensor.owner_ = bytes.owner;
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % byte_width(dtype) == 0;
  return aligned || (is_float(dtype) && bytes.size() >= kLargeBytes) ? tensor : tensor.clone();
}

Tensor Tensor::from_doubles(DType dtype, Dims dims, const std::vector<double>& values) {
  require(product(dims) == std::ssize(values), "{} values do not fill the shape {}", values.size(),
          Shape(dims));
  Tensor tensor = allocate(dtype, std::move(dims));
  tensor.write(0, values);
  return tensor;
}

Tensor Tensor::from_ints(DType dtype, Dims dims, const std::vector<int64_t>& values) {
  require(product(dims) == std::ssize(values), "{} values do not fill the shape {}", values.size(),
          Shape(dims));
  Tensor tensor = allocate(dtype, std::move(dims));
  tensor.write(0, values);
  return tensor;
}

Tensor Tensor::from_strings(Dims dims, const std::vector<std::string>& values) {
  std::vector<int64_t> handles(values.size());
  std::transform(values.begin(), values.end(), handles.begin(), intern);
  return from_ints(DType::string, std::move(dims), handles);
}

Tensor Tensor::of_sizes(const Dims& values) {
  return from_ints(DType::i64, {std::ssize(values)}, values);
}

Tensor Tensor::list(DType dtype, Tensors items, Form form) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.form_ = form;
  tensor.owner_ = std::make_shared<Tensors>(std::move(items));
  return tensor;
}

const Tensors& Tensor::items() const {
  require(is_list(), "expected a sequence or an optional, but got {}", *this);
  return *static_cast<const Tensors*>(owner_.get());
}

void Tensor::read(int64_t first, std::span<double> to) const {
  widen(dtype_, data_ + first * byte_width(dtype_), to);
}

void Tensor::read(int64_t first, std::span<int64_t> to) const {
  widen(dtype_, data_ + first * byte_width(dtype_), to);
}

void Tensor::write(int64_t first, std::span<const double> from) {
  narrow(from, dtype_, mutable_data() + first * byte_width(dtype_));
}

void Tensor::write(int64_t first, std::span<const int64_t> from) {
  narrow(from, dtype_, mutable_data() + first * byte_width(dtype_));
}

double Tensor::at(int64_t position) const {
  double value = 0;
  read(position, std::span(&value, 1));
  return value;
}

int64_t Tensor::int_at(int64_t position) const {
  int64_t value = 0;
  read(position, std::span(&value, 1));
  return value;
}

std::vector<double> Tensor::doubles() const {
  std::vector<double> values(size_);
  read(0, values);
  return values;
}

std::vector<int64_t> Tensor::ints() const {
  std::vector<int64_t> values(size_);
  read(0, values);
  return values;
}

Tensor Tensor::reshaped(Dims dims) const {
  Tensor tensor(dtype_, std::move(dims));
  require(tensor.size_ == size_, "cannot reshape {} to {}", *this, tensor);
  tensor.data_ = data_;
  tensor.owner_ = owner_;
  return tensor;
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(dtype_, dims_);
  std::copy_n(data_, byte_size(), copy.mutable_data());
  return copy;
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.form() != b.form() || a.dtype() != b.dtype() || a.dims() != b.dims()) return false;
  if (a.is_list()) {
    return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(),
                      identical);
  }
  return a.size() == 0 || a.data() == b.data() ||
         std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

std::string to_string(const Tensor& tensor) {
  if (!tensor) return "nothing";
  if (!tensor.is_list()) return to_string(tensor.dtype()) + dims_text(tensor.dims());
  if (tensor.form() == Form::list) {
    return fmt::format("sequence of {} {}", tensor.items().size(), tensor.dtype());
  }
  return tensor.items().empty() ? "empty optional" : "optional " + to_string(tensor.items()[0]);
}

}  // namespace assay
