// Operators that choose or place elements by indices or conditions, and those that resize images.
#include "lower/indexing.h"

#include <cmath>

#include "kernels/indexing/gather.h"
#include "kernels/sampling/resample.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {
namespace {

Expr gather_rule(LiteNode& node) {
  const Expr indices = node.input(1);
  const int listed = node.option(gather_options::kBatchDims);
  return node.builder().emit(
      Gather{node.option(gather_options::kAxis), listed < 0 ? listed + indices.rank() : listed},
      {node.input(0), indices});
}

Expr scatter_nd_rule(LiteNode& node) {
  const Expr updates = node.input(1);
  return scatter_nd(zeros_like(updates, sizes(node.builder(), {node.input(2)})), node.input(0),
                    updates, updates.dtype() == DType::boolean ? Reduction::max : Reduction::sum);
}

Expr sparse_to_dense(LiteNode& node) {
  const Expr given = node.input(0);
  const Expr indices = given.rank() == 2 ? given : reshape(given, {-1, 1});
  const Expr background =
      broadcast(reshape(node.input(3), {}), sizes(node.builder(), {node.input(1)}));
  return scatter_nd(background, indices, broadcast(node.input(2), size_of(indices, 0)));
}

/// The update is moved as far as it takes to fit.
Expr dynamic_update_slice(LiteNode& node) {
  const Expr x = node.input(0);
  const Expr update = node.input(1);
  node.promise(0, x.shape());
  require(update.rank() == x.rank(), "cannot put {} into {}", update.type(), x.type());
  const Expr starts = reshape(convert(node.input(2), DType::i64), {static_cast<double>(x.rank())});
  Expr places = node.builder().constant(Tensor::scalar(DType::i64, 0));
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(x.dim(axis) == kUnknown || update.dim(axis) <= x.dim(axis), "cannot put {} into {}",
            update.type(), x.type());
    const Expr start = clamp(pick(starts, 0, axis), 0.0, size_of(x, axis) - size_of(update, axis));
    places = places * size_of(x, axis) + (start + positions_along(update, axis));
  }
  const Expr flat = scatter_nd(reshape(x, {-1}), reshape(places, {-1, 1}), reshape(update, {-1}));
  return reshape(flat, {shape_of(x)});
}

/// A vector of conditions picks whole rows.
Expr select_rows(LiteNode& node) {
  const Expr condition = node.input(0);
  const Expr x = node.input(1);
  const bool by_rows = condition.rank() == 1 && x.rank() > 1;
  return select(by_rows ? along_axis(condition, 0, x.rank()) : condition, x, node.input(2));
}

Expr one_hot_rule(LiteNode& node) {
  return select(one_hot(node.input(0), node.input(1), node.option(one_hot_options::kAxis)),
                reshape(node.input(2), {}), reshape(node.input(3), {}));
}

Expr matrix_diag(LiteNode& node) {
  const Expr row = unsqueeze(node.input(0), {-2});
  const Expr positions = iota(size_of(row, -1));
  return select(equal(unsqueeze(positions, {1}), positions), row,
                zeros_like(row, integers(node.builder(), {})));
}

Expr matrix_set_diag(LiteNode& node) {
  const Expr x = node.input(0);
  const Expr diagonal = node.input(1);
  const Expr row = pad(diagonal, -1, 0.0, size_of(x, -1) - size_of(diagonal, -1));
  return select(equal(positions_along(x, -2), positions_along(x, -1)), unsqueeze(row, {-2}), x);
}

Exprs top_k_rule(LiteNode& node) {
  const Exprs best = top_k(node.input(0), sizes(node.builder(), {node.input(1)}));
  return {best[0], convert(best[1], node.output_dtype(1))};
}

Exprs unique_rule(LiteNode& node) {
  const Exprs found = unique(node.input(0), 0, false);
  return {found[0], convert(found[2], node.output_dtype(1))};
}

Expr arg_extreme(LiteNode& node, bool largest) {
  const Expr x = node.input(0);
  if (x.rank() > 0) node.promise(0, Shape::of_rank(x.rank() - 1));
  return convert(arg_reduce(x, {node.constant_integer(1), largest}), node.output_dtype());
}

/// How many boundaries are not above each element.
Expr bucketize(LiteNode& node) {
  const std::vector<double> listed = node.option(bucketize_options::kBoundaries);
  const Expr boundaries =
      node.builder().constant(Tensor::from_doubles(DType::f32, {std::ssize(listed)}, listed));
  const Expr x = unsqueeze(node.input(0), {-1});
  const Expr below = (is_float(x.dtype()) ? x : convert(x, DType::f32)) < boundaries;
  return reduce(Reduction::sum, convert(logical_not(below), DType::i32), {-1});
}

Expr resized(LiteNode& node, Resample op) {
  op.axes = {1, 2};
  op.float32_coordinates = true;
  return node.builder().emit(op, {node.input(0), sizes(node.builder(), {node.input(1)})});
}

Expr resize_bilinear(LiteNode& node) {
  using namespace resize_bilinear_options;
  const bool aligns = node.option(kAlignCorners);
  const bool centres = node.option(kHalfPixelCenters);
  require(!aligns || !centres, "it cannot have both align_corners and half_pixel_centers");
  if (!is_float(node.input(0).dtype())) unsupported("it is not supported on plain integers");
  return resized(node, {.filter = {Interpolation::linear},
                        .coordinates = aligns    ? Coordinates::align_corners
                                       : centres ? Coordinates::half_pixel
                                                 : Coordinates::asymmetric});
}

/// With both options, LiteRT takes the step of one and the offset of the other.
Expr nearest_to_aligned_centres(LiteNode& node) {
  node.promise(0, Shape::of_rank(4));
  Expr x = node.input(0);
  const Dims counts = node.constant_integers(1);
  require(counts.size() == 2 && counts[0] > 0 && counts[1] > 0, "cannot resize to {}",
          list_text(counts));
  for (const int axis : {1, 2}) {
    const Dim size = x.known_dim(axis);
    const Dim count = counts[axis - 1];
    const float step = count > 1 ? static_cast<float>(size - 1) / static_cast<float>(count - 1)
                                 : static_cast<float>(size);
    const Expr centres = convert(iota(integers(node.builder(), {count})), DType::f32) + 0.5;
    const Expr cells = unary(Function::round_away, convert(centres * step, DType::f32));
    x = gather(x, min(convert(cells, DType::i64), static_cast<double>(size - 1)), axis);
  }
  return x;
}

Expr resize_nearest_neighbor(LiteNode& node) {
  using namespace resize_nearest_neighbor_options;
  const bool aligns = node.option(kAlignCorners);
  const bool centres = node.option(kHalfPixelCenters);
  if (aligns && centres) return nearest_to_aligned_centres(node);
  return resized(node, {.coordinates = aligns    ? Coordinates::align_corners
                                       : centres ? Coordinates::centres
                                                 : Coordinates::asymmetric,
                        .nearest = aligns ? Nearest::half_up : Nearest::floor});
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  const auto add = [&](const char* op, LiteRule rule) {
    rules.add(op, std::move(rule), Serves::quantized);
  };
  rules.add("BUCKETIZE", bucketize);
  rules.add("RESIZE_BILINEAR", resize_bilinear);
  add("RESIZE_NEAREST_NEIGHBOR", resize_nearest_neighbor);
  add("ARG_MAX", [](LiteNode& node) { return arg_extreme(node, true); });
  add("ARG_MIN", [](LiteNode& node) { return arg_extreme(node, false); });
  add("DYNAMIC_UPDATE_SLICE", dynamic_update_slice);
  add("EMBEDDING_LOOKUP", [](LiteNode& node) {
    if (node.input(1).dtype() != node.output_dtype()) unsupported("it cannot dequantize its table");
    return gather(node.input(1), node.input(0));
  });
  add("GATHER", gather_rule);
  add("GATHER_ND", [](LiteNode& node) { return gather_nd(node.input(0), node.input(1)); });
  add("MATRIX_DIAG", matrix_diag);
  add("MATRIX_SET_DIAG", matrix_set_diag);
  add("ONE_HOT", one_hot_rule);
  add("REVERSE_SEQUENCE", [](LiteNode& node) {
    using namespace reverse_sequence_options;
    return reverse_sequences(node.input(0), node.input(1), node.option(kBatchDim),
                             node.option(kSeqDim));
  });
  add("SCATTER_ND", scatter_nd_rule);
  add("SELECT", select_rows);
  add("SELECT_V2",
      [](LiteNode& node) { return select(node.input(0), node.input(1), node.input(2)); });
  add("SPARSE_TO_DENSE", sparse_to_dense);
  add("TOPK_V2", top_k_rule);
  add("UNIQUE", unique_rule);
  add("WHERE", [](LiteNode& node) { return transpose(non_zero(node.input(0)), {1, 0}); });
}

}  // namespace assay::tflite
