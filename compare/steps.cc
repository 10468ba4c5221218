#include "compare/steps.h"

#include <cmath>

#include "kernels/blocks.h"

namespace assay {
namespace {

// Keeps the last digits of the real value from deciding a tie.
constexpr double kHalfStep = 0.5 + 0x1p-20;

/// `bound`, widened to reach from `real` to `result`.
Tensor reaching(const Tensor& bound, const Tensor& real, const Tensor& result) {
  const auto widen = [](double limit, double value, double other) {
    return std::max(limit, std::abs(other - value));
  };
  return map_elements(DType::f64, widen, bound, real, result);
}

}  // namespace

Score score_rounded(const Rounded& op, const Call& call, const Tensor& truth, const Tensor& got,
                    const Criteria& criteria) {
  const bool has_steps = !is_float(truth.dtype());
  std::vector<Tensor> results;
  unsigned matches = 0;
  for (const Rounding rounding : kRoundings) {
    results.push_back(rounding == op.rounding || !has_steps ? truth : op.exact(call, rounding));
    if (!has_steps || identical(results.back(), got)) matches |= 1U << static_cast<int>(rounding);
  }
  const Ideal ideal = op.ideal(call);
  Envelope envelope{.open = nan_mask(ideal.real), .is_rounded = false};
  const bool is_demanded = has_steps && criteria.is_rounding_demanded;
  if (!is_demanded) {
    const double half = has_steps ? kHalfStep : 0;
    Tensor bound = map_elements(
        DType::f64, [half](double slack) { return half + slack; }, ideal.slack);
    for (const Tensor& result : results) bound = reaching(bound, ideal.real, result);
    envelope.sigma = map_elements(
        DType::f64, [](double limit) { return limit / kScoreLimit; }, bound);
  }
  Score result = score(is_demanded ? converted(truth, DType::f64) : ideal.real,
                       converted(got, DType::f64), envelope, criteria);
  result.roundings = matches;
  result.is_in_steps = has_steps;
  // Half a step is the resolution of the format, and not of the check.
  if (has_steps) result.resolution = 0;
  return result;
}

Tensors WithRounding::evaluate(const Graph& graph, int index, Tensors& operands) {
  const Node& node = graph.nodes[index];
  const auto* rounded = node.op->as<Rounded>();
  if (rounded == nullptr) return Interpreter::evaluate(graph, index, operands);
  return {rounded->exact({operands, result_types(graph, node, operands)}, rounding_)};
}

}  // namespace assay
