// Questions about one canonical operator, whatever its kind, and small edits of tensors.
#pragma once

#include <optional>

#include "kernels/linear/sums.h"

namespace assay::diagnosis {

/// The types of the results. A float that `op` computes is stored as `stored`, if that is a float.
Types result_types(const Op& op, std::span<const Tensor> in, DType stored = DType::f64);
/// The first result of an operator that runs no subgraph.
Tensor evaluate(const Op& op, const Tensors& in, DType stored = DType::f64);
template <class T>
Tensor evaluate_as(T op, const Tensors& in) {
  return evaluate(*make_op(std::move(op)), in);
}

/// A sum of products: MatMul, Conv or ConvTranspose.
linear::Factors factors_of(const Op& op, const Call& call, int64_t element);
double sum_of_products(const Op& op, const Call& call, int64_t element);

/// It keeps its first operand's elements and their order.
bool is_view(const Op& op);
/// "sigmoid", "matmul".
std::string name_of(const Op& op);

/// For each element of the result of an operator that only moves, its position in the moved
/// operands, laid end to end. -1 if it comes from none of them.
Tensor sources_of(const Op& op, const Tensors& in);

/// What a rescaling does to a sum, before it clamps and rounds.
struct Scaling {
  std::vector<double> multipliers;  // for each position along the last axis
  double zero_point = 0;
};
/// Nothing if `op` is no rescaling, or if its range leaves out the sum 0.
std::optional<Scaling> scaling_of(const Op& op, const Tensor& sums);

/// The element of `operand` that broadcasts to a position in a tensor of these sizes.
int64_t broadcast_position(const Tensor& operand, const Dims& dims, int64_t position);
void set_element(Tensor& x, int64_t position, double value);
Tensor with_element(const Tensor& x, int64_t position, double value);
Tensor filled_like(const Tensor& x, double value);
/// Every element as `change` leaves it, in the same type.
Tensor mapped(const Tensor& x, const std::function<double(double)>& change);

}  // namespace assay::diagnosis
