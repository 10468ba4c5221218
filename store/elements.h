// What the readers and writers of all formats share about the elements of a tensor.
#pragma once

#include <cstdint>

#include "ir/tensor.h"

namespace assay {

/// The same values as another type, which must hold them. Shares the buffer if the types are equal.
Tensor stored_as(DType type, const Tensor& tensor);

/// Files may hold any byte but zero for true, and tensors hold only 1.
Tensor with_plain_booleans(const Tensor& tensor);

/// Bounds what one compressed or sparse file may unpack to.
class ExpansionLimit {
 public:
  explicit ExpansionLimit(uint64_t bytes) : limit_(bytes) {}
  static ExpansionLimit for_file(uint64_t file_bytes);

  /// Call it before unpacking.
  void take(uint64_t bytes);

 private:
  uint64_t limit_;
  uint64_t taken_ = 0;
};

}  // namespace assay
