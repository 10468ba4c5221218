#include "lower/hybrid.h"

#include "kernels/fixed/hybrid.h"
#include "kernels/linear/matmul.h"

namespace assay {

Expr hybrid_dense(Expr x, Expr weights, const std::vector<float>& scales, bool asymmetric,
                  Expr bias) {
  const Hybrid how{make_op(MatMul{.transpose_b = true}), scales, true, asymmetric};
  Exprs operands{x, weights};
  if (bias) operands.push_back(bias);
  return x.builder().emit(hybrid_product(how), operands);
}

}  // namespace assay
