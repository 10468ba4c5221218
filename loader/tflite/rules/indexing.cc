// Operators that choose or place elements by indices or conditions, and those that resize images.
#include "lower/indexing.h"

#include <cmath>

#include "kernels/indexing/gather.h"
#include "loader/tflite/rules.h"
#include "lower/placement.h"
#include "lower/sampling.h"

namespace assay::tflite {
namespace {

Expr gather_rule(LiteNode& node) {
  const Expr indices = node.input(1);
  const int listed = node.option(gather_options::kBatchDims);
  return node.builder().emit(
      Gather{node.option(gather_options::kAxis), listed < 0 ? listed + indices.rank() : listed},
      {node.input(0), indices});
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

Expr one_hot_rule(LiteNode& node) {
  return select(one_hot(node.input(0), node.input(1), node.option(one_hot_options::kAxis)),
                reshape(node.input(2), {}), reshape(node.input(3), {}));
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

Expr resize_bilinear(LiteNode& node) {
  using namespace resize_bilinear_options;
  if (!is_float(node.input(0).dtype())) unsupported("it is not supported on plain integers");
  const Resample op = image_resampler(Interpolation::linear, node.option(kAlignCorners),
                                      node.option(kHalfPixelCenters));
  return node.builder().emit(op, {node.input(0), sizes(node.builder(), {node.input(1)})});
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
  return node.builder().emit(image_resampler(Interpolation::nearest, aligns, centres),
                             {node.input(0), sizes(node.builder(), {node.input(1)})});
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  const auto add = [&](const char* op, LiteRule rule) {
    rules.add(op, std::move(rule), Serves::quantized);
  };
  rules.add("BUCKETIZE", [](LiteNode& node) {
    return bucketize(node.input(0), node.option(bucketize_options::kBoundaries));
  });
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
  add("MATRIX_DIAG", [](LiteNode& node) { return diagonal_matrices(node.input(0)); });
  add("MATRIX_SET_DIAG",
      [](LiteNode& node) { return with_diagonal(node.input(0), node.input(1)); });
  add("ONE_HOT", one_hot_rule);
  add("REVERSE_SEQUENCE", [](LiteNode& node) {
    using namespace reverse_sequence_options;
    return reverse_sequences(node.input(0), node.input(1), node.option(kBatchDim),
                             node.option(kSeqDim));
  });
  add("SCATTER_ND",
      [](LiteNode& node) { return scatter_sums(node.input(0), node.input(1), node.input(2)); });
  add("SELECT",
      [](LiteNode& node) { return select_rows(node.input(0), node.input(1), node.input(2)); });
  add("SELECT_V2",
      [](LiteNode& node) { return select(node.input(0), node.input(1), node.input(2)); });
  add("SPARSE_TO_DENSE", [](LiteNode& node) {
    return sparse_to_dense(node.input(0), node.input(1), node.input(2), node.input(3));
  });
  add("TOPK_V2", top_k_rule);
  add("UNIQUE", unique_rule);
  add("WHERE", [](LiteNode& node) { return transpose(non_zero(node.input(0)), {1, 0}); });
}

}  // namespace assay::tflite
