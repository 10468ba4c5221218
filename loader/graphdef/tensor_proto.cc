#include "loader/graphdef/tensor_proto.h"

#include <algorithm>
#include <array>

#include "ir/strings.h"
#include "kernels/movement/strided_copy.h"
#include "loader/wire.h"

namespace assay::graphdef {
namespace {

// clang-format off
constexpr auto kElementTypes = [] {
  using enum DType;
  return std::array{
    unknown, f32, f64, i32, u8, i16, i8, DType::string, f32, i64,
    boolean, i8, u8, i32, bf16, i16, u16, u16, f64, f16,
    unknown, unknown, u32, u64, f8e5m2, f8e4m3fn};
}();
// clang-format on

constexpr bool is_quantized(int64_t code) { return code >= 11 && code <= 16 && code != 14; }

enum TensorField : uint8_t {
  kDtype = 1,
  kShape = 2,
  kContent = 4,
  kFloats = 5,
  kDoubles = 6,
  kInts = 7,
  kStrings = 8,
  kInt64s = 10,
  kBools = 11,
  kHalves = 13,
  kUint32s = 16,
  kUint64s = 17,
  kFloat8s = 18,
};

/// A list of values may stop early: the last one then fills the rest, and no values mean zeros.
Tensor filled_with(const Tensor& listed, const Dims& dims) {
  if (listed.size() == product(dims)) return listed.reshaped(dims);
  require(listed.size() < product(dims), "{} values are too many for the shape {}", listed.size(),
          Shape(dims));
  if (listed.size() == 0) return Tensor::zeros(listed.dtype(), dims);
  const size_t width = byte_width(listed.dtype());
  const Bytes bytes = listed.bytes();
  const Tensor last =
      Tensor::over(listed.dtype(), {}, bytes.part(bytes.view.substr(bytes.size() - width)));
  Tensor whole = broadcast_to(last, dims).clone();
  std::copy_n(listed.data(), listed.byte_size(), whole.mutable_data());
  return whole;
}

}  // namespace

DType dtype_from_code(int64_t code) {
  return code >= 0 && code < std::ssize(kElementTypes) ? kElementTypes[code] : DType::unknown;
}

DType plain_dtype(int64_t code) {
  require(code != kNoType, "the element type is not set");
  if (is_complex(code)) unsupported("complex numbers are not supported here");
  if (is_handle(code)) unsupported("resources and variants are not supported here");
  if (dtype_from_code(code) == DType::unknown)
    unsupported("element type {} is not supported", code);
  return dtype_from_code(code);
}

int64_t code_of(DType dtype) {
  for (int64_t code = 1; dtype != DType::unknown && code < std::ssize(kElementTypes); ++code) {
    if (kElementTypes[code] == dtype && !is_quantized(code)) return code;
  }
  return kNoType;
}

Shape read_shape(std::string_view message) {
  Dims dims;
  bool has_rank = true;
  wire::for_each_field(message, "a shape", [&](const wire::Field& field) {
    if (field.number == 3) has_rank = field.integer() == 0;
    if (field.number != 2) return;
    dims.push_back(0);
    wire::for_each_field(field.bytes(), "a size", [&](const wire::Field& part) {
      if (part.number == 1) dims.back() = std::max(part.integer(), kUnknown);
    });
  });
  return has_rank ? Shape(dims) : Shape();
}

Tensor read_tensor(const Bytes& message) {
  int64_t code = kNoType;
  Shape shape = Dims();
  std::string_view content;
  std::string fixed;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  wire::for_each_field(message.view, "a tensor", [&](const wire::Field& field) {
    const uint32_t number = field.number;
    if (number == kDtype) code = field.integer();
    if (number == kShape) shape = read_shape(field.bytes());
    if (number == kContent) content = field.bytes();
    if (number == kFloats || number == kFloat8s) field.append_fixed(fixed, 4);
    if (number == kDoubles) field.append_fixed(fixed, 8);
    if (number == kStrings) strings.push_back(field.text());
    if (number == kInts || number == kInt64s || number == kBools || number == kHalves ||
        number == kUint32s || number == kUint64s) {
      field.append_integers(integers);
    }
  });
  const DType dtype = plain_dtype(code);
  require(shape.is_known(), "a constant cannot have the shape {}", shape);
  if (dtype == DType::string) {
    if (!content.empty()) unsupported("strings in tensor_content are not supported");
    return filled_with(Tensor::from_strings({std::ssize(strings)}, strings), shape.dims());
  }
  const int width = byte_width(dtype);
  for (const int64_t bits : integers) fixed.append(reinterpret_cast<const char*>(&bits), width);
  const Dim listed = std::ssize(fixed) / width;
  const Tensor tensor =
      content.empty()
          ? filled_with(Tensor::over(dtype, {listed}, Bytes::of(std::move(fixed))), shape.dims())
          : Tensor::over(dtype, shape.dims(), message.part(content));
  return dtype == DType::boolean ? Tensor::from_ints(DType::boolean, tensor.dims(), tensor.ints())
                                 : tensor;
}

std::string write_shape(const Shape& shape) {
  if (!shape.has_rank()) return wire::field(3, int64_t{1});
  std::string message;
  for (const Dim size : shape.dims()) message += wire::field(2, wire::field(1, size));
  return message;
}

std::string write_tensor(const Tensor& tensor) {
  std::string message = wire::field(kDtype, code_of(tensor.dtype())) +
                        wire::field(kShape, write_shape(tensor.dims()));
  if (tensor.dtype() != DType::string) return message + wire::field(kContent, tensor.bytes().view);
  for (const int64_t handle : tensor.as<int64_t>()) {
    message += wire::field(kStrings, interned(handle));
  }
  return message;
}

}  // namespace assay::graphdef
