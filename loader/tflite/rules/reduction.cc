// Reductions, and operators that rescale rows.
#include "kernels/reduction/normalize.h"
#include "loader/tflite/rules.h"
#include "lower/indexing.h"
#include "lower/normalization.h"
#include "lower/segments.h"

namespace assay::tflite {
namespace {

/// A scalar ignores its axes.
LiteRule reducing(Reduction reduction) {
  return [reduction](LiteNode& node) {
    const Expr x = node.input(0);
    const bool keeps_axes = node.option(reducer_options::kKeepDims);
    if (x.rank() == 0) return x;
    if (keeps_axes) node.promise(0, Shape::of_rank(x.rank()));
    return reduce_listed(reduction, x, node.constant_integers(1), keeps_axes);
  };
}

Expr cumsum(LiteNode& node) {
  using namespace cumsum_options;
  node.promise(0, node.input(0).shape());
  return cumulative(node.input(0), {.axis = node.constant_integer(1),
                                    .exclusive = node.option(kExclusive),
                                    .reverse = node.option(kReverse)});
}

Expr l2_normalization(LiteNode& node) {
  constexpr float kLeastNorm = 1e-6F;
  const Expr x = node.input(0);
  return node.activate(x / max(sqrt(reduce(Reduction::sum, x * x, {-1}, true)), kLeastNorm));
}

Expr local_response_normalization(LiteNode& node) {
  using namespace local_response_normalization_options;
  const Dim radius = node.option(kRadius);
  require(radius >= 0, "its radius is {}", radius);
  return normalize_locally(node.input(0), -1, 2 * radius + 1, node.option(kAlpha),
                           node.option(kBias), node.option(kBeta));
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  rules.add("MEAN", reducing(Reduction::mean));
  rules.add("SUM", reducing(Reduction::sum));
  rules.add("REDUCE_PROD", reducing(Reduction::product));
  rules.add("REDUCE_MAX", reducing(Reduction::max), Serves::same_scale);
  rules.add("REDUCE_MIN", reducing(Reduction::min), Serves::same_scale);
  rules.add("REDUCE_ANY", reducing(Reduction::max));
  rules.add("REDUCE_ALL", reducing(Reduction::min));
  rules.add("CUMSUM", cumsum);
  rules.add("L2_NORMALIZATION", l2_normalization);
  rules.add("LOCAL_RESPONSE_NORMALIZATION", local_response_normalization);
  rules.add("LOG_SOFTMAX", [](LiteNode& node) {
    return node.builder().emit(Softmax{.axes = {-1}, .log = true}, {node.input(0)});
  });
  rules.add("SOFTMAX", [](LiteNode& node) {
    return softmax(scaled(node.input(0), node.option(softmax_options::kBeta)), -1);
  });
}

}  // namespace assay::tflite
