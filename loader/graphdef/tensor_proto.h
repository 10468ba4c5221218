// TensorFlow's element types, shapes and tensors, as its messages hold them.
#pragma once

#include "ir/tensor.h"

namespace assay::graphdef {

/// The values of TensorFlow's `DataType` that are more than an element type here.
enum TypeCode : uint8_t {
  kNoType = 0,
  kComplex64 = 8,
  kComplex128 = 18,
  kResource = 20,
  kVariant = 21,
};

constexpr bool is_complex(int64_t code) { return code == kComplex64 || code == kComplex128; }
constexpr bool is_handle(int64_t code) { return code == kResource || code == kVariant; }

/// Quantized types give their integers, and complex types their parts. Unknown for the rest.
DType dtype_from_code(int64_t code);
/// The same, but throws Unsupported for what is not a plain element type.
DType plain_dtype(int64_t code);
/// `kNoType` if TensorFlow has no such type.
int64_t code_of(DType dtype);

Shape read_shape(std::string_view message);
/// Shares the message's bytes where it can.
Tensor read_tensor(const Bytes& message);

std::string write_shape(const Shape& shape);
std::string write_tensor(const Tensor& tensor);

}  // namespace assay::graphdef
