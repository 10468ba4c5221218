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

/// For each of `kRoundings`.
Tensors results_of_profiles(const Rounded& op, const Call& call, const Tensor& truth) {
  Tensors results;
  for (const Rounding rounding : kRoundings) {
    const bool is_truth = rounding == op.rounding || is_float(truth.dtype());
    results.push_back(is_truth ? truth : op.exact(call, rounding));
  }
  return results;
}

std::pair<Tensor, Envelope> range_reaching(const Tensors& results, const Ideal& ideal,
                                           const Tensor& truth, const Criteria& criteria) {
  const bool has_steps = !is_float(truth.dtype());
  Envelope envelope{.open = nan_mask(ideal.real), .is_rounded = false};
  if (has_steps && criteria.is_rounding_demanded) return {converted(truth, DType::f64), envelope};
  const double half = has_steps ? kHalfStep : 0;
  Tensor bound = map_elements(
      DType::f64, [half](double slack) { return half + slack; }, ideal.slack);
  for (const Tensor& result : results) bound = reaching(bound, ideal.real, result);
  envelope.sigma = map_elements(
      DType::f64, [](double limit) { return limit / kScoreLimit; }, bound);
  return {ideal.real, envelope};
}

}  // namespace

std::pair<Tensor, Envelope> rounded_range(const Rounded& op, const Call& call, const Tensor& truth,
                                          const Criteria& criteria) {
  return range_reaching(results_of_profiles(op, call, truth), op.ideal(call), truth, criteria);
}

Score score_rounded(const Rounded& op, const Call& call, const Tensor& truth, const Tensor& got,
                    const Criteria& criteria) {
  const bool has_steps = !is_float(truth.dtype());
  const Tensors results = results_of_profiles(op, call, truth);
  unsigned matches = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!has_steps || identical(results[i], got)) matches |= 1U << static_cast<int>(kRoundings[i]);
  }
  const auto [centre, envelope] = range_reaching(results, op.ideal(call), truth, criteria);
  Score result = score(centre, converted(got, DType::f64), envelope, criteria);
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
