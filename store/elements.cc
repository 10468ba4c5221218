#include "store/elements.h"

#include <algorithm>
#include <array>

#include "store/tensor_file.h"

namespace assay {

DType numpy_type(DType type) {
  if (is_float(type) && type != DType::f64 && type != DType::f16) return DType::f32;
  if (is_integer(type) && bit_width(type) < 8) return is_signed(type) ? DType::i8 : DType::u8;
  return type;
}

Tensor stored_as(DType type, const Tensor& tensor) {
  if (tensor.dtype() == type) return tensor;
  Tensor result = Tensor::allocate(type, tensor.dims());
  std::array<double, 1024> block;
  for (int64_t first = 0; first < tensor.size(); first += std::ssize(block)) {
    const auto values = std::span(block).first(std::min(std::ssize(block), tensor.size() - first));
    tensor.read(first, values);
    result.write(first, values);
  }
  return result;
}

Tensor with_plain_booleans(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return tensor;
  const auto bytes = tensor.as<uint8_t>();
  if (std::ranges::all_of(bytes, [](uint8_t byte) { return byte <= 1; })) return tensor;
  return stored_as(DType::boolean, Tensor::over(DType::u8, tensor.dims(), tensor.bytes()));
}

}  // namespace assay
