#include "loader/packed.h"

namespace assay {

size_t packed_size(DType dtype, const Dims& dims) {
  return (multiply_dims(product(dims), bit_width(dtype)) + 7ULL) / 8;
}

Tensor from_packed(DType dtype, const Dims& dims, const Bytes& bytes) {
  const int bits = bit_width(dtype);
  if (bits >= 8) return Tensor::over(dtype, dims, bytes);
  require(bytes.size() == packed_size(dtype, dims), "{}{} needs {} bytes, but has {}", dtype,
          dims_text(dims), packed_size(dtype, dims), bytes.size());
  Tensor tensor = Tensor::allocate(dtype, dims);
  const int sign = is_integer(dtype) && is_signed(dtype) ? 1 << (bits - 1) : 0;
  const auto elements = tensor.as_mutable<uint8_t>();
  for (size_t i = 0; i < elements.size(); ++i) {
    const int code = static_cast<uint8_t>(bytes.view[i * bits / 8]) >> (i * bits % 8);
    elements[i] = static_cast<uint8_t>(((code & ((1 << bits) - 1)) ^ sign) - sign);
  }
  return tensor;
}

Bytes to_packed(const Tensor& tensor) {
  const int bits = bit_width(tensor.dtype());
  if (bits >= 8) return tensor.bytes();
  std::vector<uint8_t> packed(packed_size(tensor.dtype(), tensor.dims()));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    packed[i * bits / 8] |= (tensor.as<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
  }
  return Bytes::of({packed.begin(), packed.end()});
}

}  // namespace assay
