// Elements as model files hold them: those of fewer than 8 bits share a byte, the first lowest.
#pragma once

#include "ir/tensor.h"

namespace assay {

size_t packed_size(DType dtype, const Dims& dims);
/// Shares `bytes` if the elements are whole bytes.
Tensor from_packed(DType dtype, const Dims& dims, const Bytes& bytes);
Bytes to_packed(const Tensor& tensor);

}  // namespace assay
