// Softmax and the normalizations.
#include "lower/normalization.h"

#include "kernels/reduction/normalize.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

/// These operators keep the shape of their first input.
Expr shaped_input(OnnxNode& node) {
  node.promise(0, node.input(0).type());
  return node.input(0);
}

Dims axes_from(Expr x, int64_t axis) {
  return axis_range(normalize_axis(axis, x.rank()), x.rank());
}

Expr softmax_rule(OnnxNode& node, bool log) {
  const Expr x = shaped_input(node);
  // Until opset 13, the input was flattened to a matrix at the axis.
  const Dims axes =
      node.opset() < 13 ? axes_from(x, node.integer("axis", 1)) : Dims{node.integer("axis", -1)};
  return node.builder().emit(Softmax{axes, log}, {x});
}

Exprs batch_normalization(OnnxNode& node) {
  node.ignore({"consumed_inputs", "is_test"});
  const Expr x = shaped_input(node);
  for (int i = 1; i < node.output_count(); ++i) node.promise(i, node.input(3).type());
  const double epsilon = node.real("epsilon", 1e-5);
  const double momentum = node.real("momentum", 0.9);
  const bool is_spatial = node.flag("spatial", true);
  const bool trains = node.opset() >= 14 ? node.flag("training_mode", false) : node.wants_output(1);
  const auto parameter = [&](int i) {
    return is_spatial && x.rank() > 1 ? along_axis(node.input(i), 1, x.rank()) : node.input(i);
  };
  if (!trains) {
    return {batch_normalize(x, parameter(1), parameter(2), parameter(3), parameter(4), epsilon)};
  }
  Dims axes = axis_range(2, is_spatial ? x.rank() : 2);
  axes.insert(axes.begin(), 0);
  const Expr kept_mean = reduce(Reduction::mean, x, axes, true);
  const Expr mean = squeeze(kept_mean, axes);
  const Expr variance = squeeze(variance_about(x, kept_mean, axes), axes);
  const auto running = [&](int i, Expr current) {
    return node.builder().declare(node.input(i) * momentum + current * (1 - momentum),
                                  node.input(i).dtype());
  };
  const Expr y = affine(normalize(x, axes, epsilon), parameter(1), parameter(2));
  return {node.builder().declare(y, x.dtype()), running(3, mean), running(4, variance), mean,
          variance};
}

Expr instance_normalization(OnnxNode& node) {
  const Expr x = shaped_input(node);
  return affine(normalize(x, axis_range(2, x.rank()), node.real("epsilon", 1e-5)),
                along_axis(node.input(1), 1, x.rank()), along_axis(node.input(2), 1, x.rank()));
}

Expr group_normalization(OnnxNode& node) {
  node.ignore({"stash_type"});
  const Expr x = shaped_input(node);
  const int64_t count = node.integer("num_groups");
  require(count > 0, "there are {} groups", count);
  const auto groups = static_cast<double>(count);
  const Expr grouped = split_axis(x, 1, {groups, size_of(x, 1) / groups});
  // Opset 18 has a gain and a bias for each group, and later ones for each channel.
  const auto parameter = [&](int i) {
    return unsqueeze(reshape(node.input(i), {groups, -1.0}), axis_range(2, x.rank()));
  };
  const Expr normal = normalize(grouped, axes_from(grouped, 2), node.real("epsilon", 1e-5));
  return merge_axes(affine(normal, parameter(1), parameter(2)), 1, 3);
}

Exprs layer_normalization(OnnxNode& node) {
  const Expr x = node.input(0);
  // onnxruntime folds casts into its own version, whose result has the type of the gain.
  const DType dtype = node.input(1).dtype();
  node.promise(0, {dtype, x.shape()});
  const DType stash = node.dtype("stash_type", DType::f32);
  node.promise(1, {stash});
  node.promise(2, {stash});
  const Dims axes = axes_from(x, node.integer("axis", -1));
  const double epsilon = node.real("epsilon", 1e-5);
  const Expr y = affine(normalize(x, axes, epsilon), node.input(1), node.optional_input(2));
  const Expr stashed = node.builder().declare(x, stash);
  const Expr mean = reduce(Reduction::mean, stashed, axes, true);
  return {node.builder().declare(y, dtype), mean,
          unary(Function::rsqrt, variance_about(stashed, mean, axes) + epsilon)};
}

Expr rms_normalization(OnnxNode& node) {
  node.ignore({"stash_type"});
  const Expr x = node.input(0);
  const Expr gain = node.input(1);
  node.promise(0, {gain.dtype(), x.shape()});
  const Dims axes = axes_from(x, node.integer("axis", -1));
  return node.builder().declare(normalize(x, axes, node.real("epsilon", 1e-5), false) * gain,
                                gain.dtype());
}

Expr mean_variance_normalization(OnnxNode& node) {
  return standardize(shaped_input(node), node.integers("axes", Dims{0, 2, 3}), 1e-9);
}

Expr lp_normalization(OnnxNode& node) {
  const Expr x = shaped_input(node);
  const Dims axes{node.integer("axis", -1)};
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p is {}, not 1 or 2", p);
  const Expr norm = p == 1 ? reduce(Reduction::sum, abs(x), axes, true)
                           : sqrt(reduce(Reduction::sum, x * x, axes, true));
  return x / select(equal(norm, 0.0), 1.0, norm);
}

Expr local_response_normalization(OnnxNode& node) {
  const Expr x = shaped_input(node);
  const int64_t size = node.integer("size");
  require(x.rank() >= 2 && size > 0, "cannot normalize {} over {} channels", x.type(), size);
  return normalize_locally(x, 1, size, node.real("alpha", 1e-4) / static_cast<double>(size),
                           node.real("bias", 1), node.real("beta", 0.75));
}

}  // namespace

void add_normalization_rules(Rules& rules) {
  rules.add("BatchNormalization", batch_normalization);
  rules.add("GroupNormalization", group_normalization);
  rules.add("InstanceNormalization", instance_normalization);
  rules.add("LayerNormalization", layer_normalization);
  rules.add("LogSoftmax", [](OnnxNode& node) { return softmax_rule(node, true); });
  rules.add("LpNormalization", lp_normalization);
  rules.add("LRN", local_response_normalization);
  rules.add("MeanVarianceNormalization", mean_variance_normalization);
  rules.add("RMSNormalization", rms_normalization);
  rules.add("Softmax", [](OnnxNode& node) { return softmax_rule(node, false); });
}

}  // namespace assay::onnx
