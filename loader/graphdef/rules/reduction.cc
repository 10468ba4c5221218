// Reductions, losses and normalizations.
#include "kernels/reduction/normalize.h"
#include "loader/graphdef/rules.h"
#include "lower/indexing.h"
#include "lower/normalization.h"
#include "lower/segments.h"

namespace assay::graphdef {
namespace {

Expr reduced(TfNode& node, Reduction reduction, Expr x) {
  const bool keeps_axes = node.flag("keep_dims");
  if (keeps_axes) node.keeping_rank();
  return reduce_listed(reduction, x, node.constant_integers(1), keeps_axes);
}

TfRule accumulating(bool is_product) {
  return [is_product](TfNode& node) {
    node.promise(0, node.input(0).shape());
    return cumulative(node.input(0), {node.constant_integer(1), is_product, node.flag("exclusive"),
                                      node.flag("reverse")});
  };
}

/// How many rows each segment has, shaped to broadcast against `like`.
Expr rows_in_segments(Expr segments, Expr count, Expr like) {
  const Expr ones = broadcast(literal_like(like, 1), shape_of(segments));
  return along_axis(reduce_segments(Reduction::sum, ones, segments, count), 0, like.rank());
}

/// Unlike an unsorted one, a sorted segment that has no rows gives 0, or 1 for a product.
Expr sorted_segments(Reduction reduction, Expr x, Expr segments, Expr count) {
  const bool is_mean = reduction == Reduction::mean;
  const Expr y = reduce_segments(is_mean ? Reduction::sum : reduction, x, segments, count);
  if (reduction == Reduction::sum || reduction == Reduction::product) return y;
  const Expr rows = rows_in_segments(segments, count, y);
  return is_mean ? y / max(rows, 1.0) : select(rows > 0.0, y, 0.0);
}

TfRule sparse_segments(Reduction reduction, bool divides_by_root = false) {
  return [=](TfNode& node) {
    node.ignore({"sparse_gradient"});
    const Expr segments = node.input(2);
    const Expr count = node.input_count() > 3 ? node.input(3) : segment_count(segments);
    const Expr y =
        sorted_segments(reduction, gather(node.input(0), node.input(1)), segments, count);
    return divides_by_root ? y / sqrt(max(rows_in_segments(segments, count, y), 1.0)) : y;
  };
}

void add_reducing_rules(Rules& rules) {
  using enum Reduction;
  const std::pair<std::string, Reduction> reductions[] = {
      {"Sum", sum}, {"Mean", mean}, {"Prod", product}, {"Max", max}, {"Min", min}};
  for (const auto& row : reductions) {
    const Reduction how = row.second;
    const std::string logical = how == max ? " Any" : how == min ? " All" : "";
    rules.add(row.first + logical,
              [how](TfNode& node) { return reduced(node, how, node.input(0)); });
    rules.add("Segment" + row.first, [how](TfNode& node) {
      return sorted_segments(how, node.input(0), node.input(1), segment_count(node.input(1)));
    });
    if (how == mean) continue;
    rules.add("UnsortedSegment" + row.first, [how](TfNode& node) {
      return reduce_segments(how, node.input(0), node.input(1), node.input(2));
    });
  }
  rules.add("SparseSegmentSum SparseSegmentSumWithNumSegments", sparse_segments(sum));
  rules.add("SparseSegmentMean SparseSegmentMeanWithNumSegments", sparse_segments(mean));
  rules.add("SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", sparse_segments(sum, true));
}

Expr log_softmax(Expr x) { return x.builder().emit(Softmax{.axes = {-1}, .log = true}, {x}); }

/// The loss, and its derivative by the logits.
Exprs cross_entropy(Expr logits, Expr labels) {
  return {-reduce(Reduction::sum, labels * log_softmax(logits), {-1}),
          softmax(logits, -1) - labels};
}

Exprs sparse_cross_entropy(TfNode& node) {
  const Expr logits = node.input(0);
  const Expr labels = one_hot(node.input(1), size_of(logits, 1), -1);
  const Expr loss = -gather_along(log_softmax(logits), unsqueeze(node.input(1), {1}), 1);
  return {squeeze(loss, {1}), cross_entropy(logits, convert(labels, logits.dtype()))[1]};
}

Expr local_response(TfNode& node) {
  const int64_t radius = node.integer("depth_radius", 5);
  require(radius >= 0 && radius < INT32_MAX, "its radius is {}", radius);
  return normalize_locally(node.keeping_rank(), -1, 2 * radius + 1, node.real("alpha", 1),
                           node.real("bias", 1), node.real("beta", 0.5));
}

/// In training it takes the batch's own statistics, and gives them mixed into the running ones.
Exprs fused_batch_norm(TfNode& node) {
  const Expr x = node.input(0);
  node.promise(0, x.shape());
  const bool channels_last = node.has_channels_last();
  const double epsilon = node.real("epsilon", 1e-4);
  const double momentum = node.real("exponential_avg_factor", 1);
  const auto by_channel = [&](int input) {
    return channels_last ? node.input(input) : along_axis(node.input(input), 1, x.rank());
  };
  if (!node.flag("is_training", true)) {
    return {batch_normalize(x, by_channel(1), by_channel(2), by_channel(3), by_channel(4), epsilon),
            node.input(3),
            node.input(4),
            {},
            {},
            {}};
  }
  require(x.rank() >= 2, "{} has no channels", x.type());
  Dims axes = axis_range(0, x.rank());
  axes.erase(channels_last ? axes.end() - 1 : axes.begin() + 1);
  const Expr wide = convert(x, node.input(1).dtype());
  const Expr mean = reduce(Reduction::mean, wide, axes, true);
  const Expr cells = gather(shape_of(x), integers(node.builder(), axes));
  const Expr count = convert(reduce(Reduction::product, cells, {0}), wide.dtype());
  const Expr unbiased = variance_about(wide, mean, axes) * (count / max(count - 1.0, 1.0));
  const auto running = [&](Expr batch, int input) {
    const Expr own = reshape(batch, {-1});
    return momentum == 1 ? own : multiply_add(node.input(input), 1 - momentum, own * momentum);
  };
  return {affine(normalize(x, axes, epsilon), by_channel(1), by_channel(2)),
          running(mean, 3),
          running(unbiased, 4),
          {},
          {},
          {}};
}

Expr global_batch_norm(TfNode& node) {
  const Expr x = node.input(0);
  const Expr gain = node.flag("scale_after_normalization") ? node.input(4) : literal_like(x, 1);
  return batch_normalize(x, gain, node.input(3), node.input(1), node.input(2),
                         node.real("variance_epsilon"));
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  add_reducing_rules(rules);
  rules.add("Cumsum", accumulating(false));
  rules.add("Cumprod", accumulating(true));
  rules.add("EuclideanNorm", [](TfNode& node) {
    return sqrt(reduced(node, Reduction::sum, node.input(0) * node.input(0)));
  });
  rules.add("L2Loss", [](TfNode& node) {
    const Expr x = reshape(node.input(0), {-1});
    return reduce(Reduction::sum, x * x, {0}) * 0.5;
  });
  rules.add("Softmax", [](TfNode& node) { return softmax(node.input(0), -1); });
  rules.add("LogSoftmax", [](TfNode& node) { return log_softmax(node.input(0)); });
  rules.add("SoftmaxCrossEntropyWithLogits",
            [](TfNode& node) { return cross_entropy(node.input(0), node.input(1)); });
  rules.add("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy);
  rules.add("LRN", local_response);
  rules.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", fused_batch_norm);
  rules.add("BatchNormWithGlobalNormalization", global_batch_norm);
}

}  // namespace assay::graphdef
