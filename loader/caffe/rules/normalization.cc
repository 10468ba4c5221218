// Normalizations, reductions and ranks.
#include "lower/normalization.h"

#include "kernels/reduction/normalize.h"
#include "loader/caffe/rules.h"
#include "lower/indexing.h"
#include "lower/pieces.h"

namespace assay::caffe {
namespace {

/// It has no gain or bias. The third blob is the weight of the running sums in the first two.
Expr batch_norm(BlobNode& node) {
  node.ignore({"moving_average_fraction"});
  const Expr x = node.input(0);
  const double epsilon = node.real("eps", 1e-5);
  if (!node.flag("use_global_stats", true)) {
    Dims axes = axis_range(2, x.rank());
    axes.insert(axes.begin(), 0);
    return normalize(x, axes, epsilon);
  }
  if (node.step().weight_count > 3) unsupported("it has a gain and a bias of its own");
  const double weight = node.weights(2, {1}).constant().at(0);
  const auto statistic = [&](int i) {
    const Expr sums = node.weights(i, {x.rank() > 1 ? x.dim(1) : 1});
    return along_axis(scaled(sums, weight == 0 ? 0 : 1 / weight), x.rank() > 1 ? 1 : 0, x.rank());
  };
  return batch_normalize(x, literal_like(x, 1), literal_like(x, 0), statistic(0), statistic(1),
                         epsilon);
}

Expr local_response(BlobNode& node) {
  const Expr x = node.input(0);
  const int64_t size = node.integer("local_size", 5);
  require(x.rank() == 4 && size % 2 == 1, "cannot normalize {} over {} cells", x.type(), size);
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 0.75);
  const double bias = node.real("k", 1);
  if (node.choice<bool>("norm_region", {{"ACROSS_CHANNELS", true}, {"WITHIN_CHANNEL", false}})) {
    return normalize_locally(x, 1, size, alpha / number(size), bias, beta);
  }
  return normalize_locally(x, {2, 3}, size, alpha / number(size * size), 1, beta);  // without k
}

Expr mean_variance(BlobNode& node) {
  const Expr x = node.input(0);
  const Dims axes = axis_range(node.flag("across_channels", false) ? 1 : 2, x.rank());
  const double epsilon = node.real("eps", 1e-9);
  if (node.flag("normalize_variance", true)) return standardize(x, axes, epsilon);
  return x - reduce(Reduction::mean, x, axes, true);
}

/// SSD's: to a Euclidean length that each channel learns.
Expr normalize_length(BlobNode& node) {
  const Expr x = node.input(0);
  const Dims axes = node.flag("across_spatial", true) ? axes_from(x, 1) : Dims{1};
  const Expr gain = node.weights(0, {node.flag("channel_shared", true) ? 1 : x.dim(1)});
  return x / sqrt(reduce(Reduction::sum, x * x, axes, true) + node.real("eps", 1e-10)) *
         along_axis(gain, 1, x.rank());
}

Expr reduction(BlobNode& node) {
  const Expr x = node.input(0);
  const std::string operation = node.text("operation", "SUM");
  const Expr terms = operation == "ASUM" ? abs(x) : operation == "SUMSQ" ? x * x : x;
  return scaled(reduce(operation == "MEAN" ? Reduction::mean : Reduction::sum, terms,
                       axes_from(x, node.integer("axis", 0))),
                node.real("coeff", 1));
}

Expr arg_max(BlobNode& node) {
  const Expr given = node.input(0);
  const bool has_axis = node.has("axis");
  const int64_t axis = node.integer("axis", 1);
  const Expr x = has_axis ? given : merge_axes(given, 1, given.rank());
  // Of equal elements the last comes first.
  const Exprs best =
      top_k(reverse(x, {axis}), integers(node.builder(), {node.integer("top_k", 1)}), {axis});
  const Expr positions = convert(size_of(x, axis) - 1.0 - best[1], DType::f32);
  const bool gives_values = node.flag("out_max_val", false);
  if (has_axis) return gives_values ? best[0] : positions;
  const Expr rows = stack(gives_values ? Exprs{positions, best[0]} : Exprs{positions}, 1);
  return unsqueeze(rows, axis_range(3, std::max(given.rank(), 3)));
}

}  // namespace

void add_normalization_rules(Rules& rules) {
  rules.add("ArgMax", arg_max);
  rules.add("BatchNorm", batch_norm);
  rules.add("LRN", local_response);
  rules.add("MVN", mean_variance);
  rules.add("Normalize", normalize_length);
  rules.add("Reduction", reduction);
  // A detector's best scores lie within ulps of 1, where Caffe's sum decides their order.
  rules.add("Softmax", [](BlobNode& node) {
    return node.emit(Softmax{.axes = {node.integer("axis", 1)}, .float32_sum = true},
                     {node.input(0)});
  });
}

}  // namespace assay::caffe
