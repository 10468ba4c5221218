// The matrix product.
#pragma once

#include "ir/op.h"
#include "kernels/linear/sums.h"

namespace assay {

/// a·b + bias. Leading axes broadcast, an empty inner axis gives zeros, and the optional bias
/// broadcasts to the result. Each element is one fp64 sum in index order, with the bias last.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  bool transpose_a = false;  // a is [..., k, m]
  bool transpose_b = false;  // b is [..., n, k], as dense layers store their weights

  std::string attributes() const;
  Traits traits() const { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Terms terms(const Call& call, int64_t element) const;
};

}  // namespace assay
