// Softmax and the normalizations.
#include "lower/normalization.h"

#include "kernels/reduction/normalize.h"
#include "loader/caffe2/rules.h"

namespace assay::caffe2 {
namespace {

Expr with_channel_affine(BlobNode& node, Expr x) {
  return affine(x, per_channel(node, node.input(1)), per_channel(node, node.input(2)));
}

Expr spatial_batch_norm(BlobNode& node) {
  node.ignore({"momentum", "spatial"});
  if (!node.flag("is_test", false)) unsupported("it is training");
  const auto parameter = [&](int i) { return per_channel(node, node.input(i)); };
  return batch_normalize(node.input(0), parameter(1), parameter(2), parameter(3), parameter(4),
                         node.real("epsilon", 1e-5));
}

Expr group_norm(BlobNode& node) {
  const Expr x = move_axis(node.input(0), channel_axis(node), 1);
  const int64_t groups = node.integer("group", 32);
  require(groups > 0, "there are {} groups", groups);
  const Expr grouped = split_axis(x, 1, {number(groups), size_of(x, 1) / number(groups)});
  const Expr normal = normalize(grouped, axes_from(grouped, 2), node.real("epsilon", 1e-5));
  return with_channel_affine(node, move_axis(merge_axes(normal, 1, 3), 1, channel_axis(node)));
}

/// The gain and the bias of rows that are flat.
Expr with_row_affine(const BlobNode& node, Expr rows) {
  return affine(rows, reshape(node.input(1), {-1.0}), reshape(node.input(2), {-1.0}));
}

/// The further results are the mean and the standard deviation.
Exprs layer_norm(BlobNode& node) {
  const Expr rows = flattened_from(node.input(0), node.integer("axis", 1));
  const double epsilon = node.real("epsilon", 1e-5);
  Expr y = normalize(rows, {-1}, epsilon);
  if (node.flag("elementwise_affine", false)) y = with_row_affine(node, y);
  const Expr mean = reduce(Reduction::mean, rows, {-1}, true);
  return {reshape(y, {shape_of(node.input(0))}), mean,
          sqrt(variance_about(rows, mean, {-1}) + epsilon)};
}

/// The second result is the factor of each row.
Exprs rms_norm(BlobNode& node) {
  const Expr rows = flattened_from(node.input(0), node.integer("axis", 1));
  const double epsilon = node.real("eps", 0);
  const Expr y = with_row_affine(node, normalize(rows, {-1}, epsilon, false));
  return {reshape(y, {shape_of(node.input(0))}),
          unary(Function::rsqrt, reduce(Reduction::mean, rows * rows, {-1}) + epsilon)};
}

/// The second result is what the input is divided by a power of.
Exprs local_response(BlobNode& node) {
  const Expr x = node.input(0);
  const int64_t size = node.integer("size");
  require(size % 2 == 1, "cannot normalize over {} channels", size);
  const Dims axes{channel_axis(node)};
  const double alpha = node.real("alpha", 0) / number(size);
  const double bias = node.real("bias", 1);
  Exprs results{normalize_locally(x, axes, size, alpha, bias, node.real("beta", 0))};
  if (node.output_count() > 1) results.push_back(local_energy(x, axes, size, alpha, bias));
  return results;
}

}  // namespace

void add_normalization_rules(Rules& rules) {
  rules.add("AffineChannel", [](BlobNode& node) {
    node.ignore({"is_learnable"});
    return with_channel_affine(node, node.input(0));
  });
  rules.add("GroupNorm", group_norm);
  rules.add("InstanceNorm", [](BlobNode& node) {
    return with_channel_affine(
        node, normalize(node.input(0), spatial_axes(node), node.real("epsilon", 1e-5)));
  });
  rules.add("LayerNorm", layer_norm);
  rules.add("LRN", local_response);
  rules.add("Normalize", [](BlobNode& node) {
    const Expr x = node.input(0);
    return x / max(sqrt(reduce(Reduction::sum, x * x, {node.integer("axis", -1)}, true)), 1e-12F);
  });
  rules.add("RMSNorm", rms_norm);
  rules.add("Softmax", [](BlobNode& node) {
    return node.emit(Softmax{axes_from(node.input(0), node.integer("axis", 1))}, {node.input(0)});
  });
  rules.add("SpatialBN", spatial_batch_norm);
}

}  // namespace assay::caffe2
