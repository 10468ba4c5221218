// What the readers and writers of all formats share about the elements of a tensor.
#pragma once

#include "ir/tensor.h"

namespace assay {

/// The same values as another type, which must hold them. Shares the buffer if the types are equal.
Tensor stored_as(DType type, const Tensor& tensor);

/// Files may hold any byte but zero for true, and tensors hold only 1.
Tensor with_plain_booleans(const Tensor& tensor);

}  // namespace assay
