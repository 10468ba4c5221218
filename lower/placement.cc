#include "lower/placement.h"

#include "lower/indexing.h"

namespace assay {

Expr scatter_sums(Expr indices, Expr updates, Expr shape) {
  return scatter_nd(zeros_like(updates, sizes(shape.builder(), {shape})), indices, updates,
                    updates.dtype() == DType::boolean ? Reduction::max : Reduction::sum);
}

Expr sparse_to_dense(Expr indices, Expr shape, Expr values, Expr background) {
  const Expr coordinates = indices.rank() == 2 ? indices : reshape(indices, {-1, 1});
  return scatter_nd(broadcast(reshape(background, {}), sizes(shape.builder(), {shape})),
                    coordinates, broadcast(values, size_of(coordinates, 0)));
}

Expr select_rows(Expr condition, Expr if_true, Expr if_false) {
  const bool by_rows = condition.rank() == 1 && if_true.rank() > 1;
  return select(by_rows ? along_axis(condition, 0, if_true.rank()) : condition, if_true, if_false);
}

Expr diagonal_matrices(Expr diagonal) {
  const Expr row = unsqueeze(diagonal, {-2});
  const Expr positions = iota(size_of(row, -1));
  return select(equal(unsqueeze(positions, {1}), positions), row,
                zeros_like(row, integers(row.builder(), {})));
}

Expr with_diagonal(Expr matrices, Expr diagonal) {
  const Expr row = pad(diagonal, -1, 0.0, size_of(matrices, -1) - size_of(diagonal, -1));
  return select(equal(positions_along(matrices, -2), positions_along(matrices, -1)),
                unsqueeze(row, {-2}), matrices);
}

Expr bucketize(Expr x, const std::vector<double>& boundaries) {
  const Expr edges =
      x.builder().constant(Tensor::from_doubles(DType::f32, {std::ssize(boundaries)}, boundaries));
  const Expr below = unsqueeze(is_float(x.dtype()) ? x : convert(x, DType::f32), {-1}) < edges;
  return reduce(Reduction::sum, convert(logical_not(below), DType::i32), {-1});
}

}  // namespace assay
