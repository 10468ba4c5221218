// The Reduce family.
#include <cmath>

#include "loader/onnx/rules/common.h"

namespace assay::onnx {
namespace {

using Formula = Expr (*)(Expr x, const Dims& axes, bool keep);

Expr reduce_by(OnnxNode& node, Formula formula) {
  const Expr x = node.input(0);
  const bool keep = node.flag("keepdims", true);
  const bool empty_means_none = node.flag("noop_with_empty_axes", false);
  if (keep && x.shape().has_rank()) {
    Dims dims = x.shape().dims();
    for (Dim& size : dims) size = size == 1 ? 1 : kUnknown;
    node.promise(0, {x.dtype(), dims});
  } else if (node.has_input(1) && node.input(1).shape().is_known()) {
    const Dim count = product(node.input(1).shape().dims());
    if (count > 0 && count <= x.rank()) {
      node.promise(0, {x.dtype(), Shape::of_rank(x.rank() - static_cast<int>(count))});
    }
  }
  Dims axes = read_axes(node, 1).value_or(Dims());
  if (axes.empty() && !empty_means_none) axes = axis_range(0, x.rank());
  return formula(x, axes, keep);
}

template <Reduction kReduction>
Expr plain(Expr x, const Dims& axes, bool keep) {
  return reduce(kReduction, x, axes, keep);
}

constexpr Formula kSum = plain<Reduction::sum>;

/// For formulas that leave the integers: they are worked out in double and truncated.
template <Formula kFormula>
Expr in_reals(Expr x, const Dims& axes, bool keep) {
  if (is_float(x.dtype())) return kFormula(x, axes, keep);
  return convert(kFormula(convert(x, DType::f64), axes, keep), x.dtype());
}

Expr sum_of_magnitudes(Expr x, const Dims& axes, bool keep) { return kSum(abs(x), axes, keep); }
Expr sum_of_squares(Expr x, const Dims& axes, bool keep) { return kSum(x * x, axes, keep); }
Expr length(Expr x, const Dims& axes, bool keep) { return sqrt(kSum(x * x, axes, keep)); }
Expr log_of_sum(Expr x, const Dims& axes, bool keep) { return log(kSum(x, axes, keep)); }

Expr log_sum_exp(Expr x, const Dims& axes, bool keep) {
  const Expr largest = reduce(Reduction::max, x, axes, true);
  const Expr shift = select(abs(largest) < HUGE_VAL, largest, 0.0);
  const Expr result = log(kSum(exp(x - shift), axes, true)) + shift;
  return keep ? result : squeeze(result, axes);
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  const std::pair<const char*, Formula> formulas[] = {
      {"ReduceL1", sum_of_magnitudes},
      {"ReduceL2", in_reals<length>},
      {"ReduceLogSum", in_reals<log_of_sum>},
      {"ReduceLogSumExp", in_reals<log_sum_exp>},
      {"ReduceMax", plain<Reduction::max>},
      {"ReduceMean", plain<Reduction::mean>},
      {"ReduceMin", plain<Reduction::min>},
      {"ReduceProd", plain<Reduction::product>},
      {"ReduceSum", kSum},
      {"ReduceSumSquare", sum_of_squares},
  };
  for (const auto& row : formulas) {
    rules.add(row.first,
              [formula = row.second](OnnxNode& node) { return reduce_by(node, formula); });
  }
}

}  // namespace assay::onnx
