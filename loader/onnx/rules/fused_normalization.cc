// The normalizations that onnxruntime's optimizers fuse.
#include "loader/onnx/rules.h"
#include "lower/normalization.h"

namespace assay::onnx {
namespace {

struct Statistics {
  Expr mean;
  Expr inverse_deviation;
};

Statistics statistics_of(Expr x, const Dims& axes, double epsilon, bool centre, DType dtype) {
  const Expr held = x.builder().declare(x, dtype);
  const Expr mean = centre ? reduce(Reduction::mean, held, axes, true) : literal_like(held, 0);
  const Expr inverse = unary(Function::rsqrt, variance_about(held, mean, axes) + epsilon);
  return {broadcast(mean, shape_of(inverse)), inverse};
}

Exprs simplified_layer_normalization(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr gain = node.input(1);
  const DType stash = node.dtype("stash_type", DType::f32);
  node.promise(0, {gain.dtype(), x.shape()});
  node.promise(1, {stash});
  const Dims axes = axis_range(normalize_axis(node.integer("axis", -1), x.rank()), x.rank());
  const double epsilon = node.real("epsilon", 1e-5);
  return {node.builder().declare(normalize(x, axes, epsilon, false) * gain, gain.dtype()),
          statistics_of(x, axes, epsilon, false, stash).inverse_deviation};
}

Exprs skip_layer_normalization(OnnxNode& node, bool centre) {
  for (const int i : {0, 3}) node.promise(i, node.input(0).type());
  for (const int i : {1, 2}) node.promise(i, {DType::f32});
  const double epsilon = node.real("epsilon", 1e-12);
  const Expr sum = affine(node.input(0) + node.input(1), {}, node.optional_input(centre ? 4 : 3));
  const Expr y = affine(normalize(sum, {-1}, epsilon, centre), node.input(2),
                        centre ? node.optional_input(3) : Expr());
  Statistics statistics;
  if (node.wants_output(1) || node.wants_output(2)) {
    statistics = statistics_of(sum, {-1}, epsilon, centre, DType::f32);
  }
  return {y, statistics.mean, statistics.inverse_deviation, sum};
}

Exprs embed_layer_normalization(OnnxNode& node) {
  node.ignore({"mask_index_type"});
  const Expr words = node.input(0);
  const Expr table = node.input(2);
  for (const int i : {0, 2}) node.promise(i, {table.dtype(), Shape::of_rank(3)});
  node.promise(1, {DType::i32, Shape::of_rank(1)});
  require(words.rank() == 2, "the words {} are not [batch, tokens]", words.type());
  const Expr positions = node.has_input(8) ? node.input(8) : iota(size_of(words, 1));
  Expr sum = gather(table, words) + gather(node.input(3), positions);
  if (node.has_input(1)) sum = sum + gather(node.input(4), node.input(1));
  const Expr y =
      affine(normalize(sum, {-1}, node.real("epsilon", 1e-12)), node.input(5), node.input(6));
  const Expr lengths =
      node.has_input(7)
          ? reduce(Reduction::sum, convert(equal(node.input(7), 1.0), DType::i32), {1})
          : broadcast(literal_like(words, 0), size_of(words, 0));
  return {y, convert(lengths, DType::i32), sum};
}

Exprs group_norm(OnnxNode& node) {
  for (const int i : {0, 1}) node.promise(i, node.input(0).type());
  Expr x = node.input(0);
  const int rank = x.rank();
  require(rank >= 3, "{} has no spatial axis", x.type());
  const int channels = node.flag("channels_last", true) ? rank - 1 : 1;
  if (node.has_input(3)) {
    const Expr skip = node.input(3);
    const Dims spatial = channels == 1 ? axis_range(2, rank) : axis_range(1, rank - 1);
    x = x + (skip.rank() == 2 ? unsqueeze(skip, spatial) : skip);
  }
  if (node.has_input(4)) x = x + along_axis(node.input(4), channels, rank);

  const int64_t count = node.integer("groups");
  require(count > 0, "there are {} groups", count);
  const auto groups = static_cast<double>(count);
  const Expr grouped = split_axis(x, channels, {groups, size_of(x, channels) / groups});
  Dims axes = axis_range(1, rank + 1);
  std::erase(axes, channels);
  const Expr normal = normalize(grouped, axes, node.real("epsilon", 1e-5));
  Expr y =
      affine(merge_axes(normal, channels, channels + 2), along_axis(node.input(1), channels, rank),
             along_axis(node.input(2), channels, rank));
  if (node.flag("activation", false)) y = unary(Function::swish, y);
  return {node.builder().declare(y, x.dtype()), x};
}

}  // namespace

void add_fused_normalization_rules(Rules& rules) {
  rules.add("SimplifiedLayerNormalization", simplified_layer_normalization);
  rules.add("com.microsoft.EmbedLayerNormalization", embed_layer_normalization);
  rules.add("com.microsoft.GroupNorm", group_norm);
  rules.add("com.microsoft.SkipGroupNorm", group_norm);
  rules.add("com.microsoft.SkipLayerNormalization",
            [](OnnxNode& node) { return skip_layer_normalization(node, true); });
  rules.add("com.microsoft.SkipSimplifiedLayerNormalization",
            [](OnnxNode& node) { return skip_layer_normalization(node, false); });
}

}  // namespace assay::onnx
