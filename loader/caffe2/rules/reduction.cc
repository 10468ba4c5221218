// Reductions and ranks.
#include "loader/caffe2/rules.h"
#include "lower/indexing.h"

namespace assay::caffe2 {
namespace {

Expr reduce_listed(BlobNode& node, Reduction reduction) {
  const Expr x = node.input(0);
  const Dims axes = node.integers("axes");
  return reduce(reduction, x, axes.empty() ? axis_range(0, x.rank()) : axes,
                node.flag("keepdims", true));
}

Expr reduce_end(BlobNode& node, Reduction reduction, bool is_front) {
  if (node.input_count() > 1) unsupported("it has lengths");
  const Expr x = node.input(0);
  const auto count = static_cast<int>(node.integer("num_reduce_dim", 1));
  require(count >= 0 && count <= x.rank(), "{} has no {} axes", x.type(), count);
  return reduce(reduction, x,
                is_front ? axis_range(0, count) : axis_range(x.rank() - count, x.rank()));
}

/// It takes no root.
Expr lp_norm(BlobNode& node) {
  const Expr x = node.input(0);
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p is {}, not 1 or 2", p);
  return unsqueeze(reduce(node.flag("average", false) ? Reduction::mean : Reduction::sum,
                          p == 1 ? abs(x) : x * x, axis_range(0, x.rank())),
                   {0});
}

Expr arg_extreme(BlobNode& node, bool largest) {
  return arg_reduce(node.input(0), {node.integer("axis", -1), largest},
                    node.flag("keepdims", true));
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  const std::pair<std::string, Reduction> kinds[] = {{"Sum", Reduction::sum},
                                                     {"Mean", Reduction::mean},
                                                     {"Max", Reduction::max},
                                                     {"Min", Reduction::min}};
  for (const auto& kind : kinds) {
    const Reduction how = kind.second;
    rules.add("Reduce" + kind.first, [how](BlobNode& node) { return reduce_listed(node, how); });
    if (how == Reduction::min) continue;
    rules.add("ReduceFront" + kind.first,
              [how](BlobNode& node) { return reduce_end(node, how, true); });
    rules.add("ReduceBack" + kind.first,
              [how](BlobNode& node) { return reduce_end(node, how, false); });
  }
  rules.add("ArgMax", [](BlobNode& node) { return arg_extreme(node, true); });
  rules.add("ArgMin", [](BlobNode& node) { return arg_extreme(node, false); });
  rules.add("LpNorm", lp_norm);
  rules.add("TopK", [](BlobNode& node) {
    const Expr k = node.input_count() > 1 ? Expr() : integers(node.builder(), {node.integer("k")});
    return top_k(node.input(0), k ? k : sizes(node.builder(), {node.input(1)}),
                 {node.integer("axis", -1)});
  });
}

}  // namespace assay::caffe2
