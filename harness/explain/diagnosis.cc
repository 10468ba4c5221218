#include "harness/explain/diagnosis.h"

#include <algorithm>

#include "harness/explain/causes.h"
#include "harness/explain/pattern.h"
#include "harness/explain/steps.h"
#include "harness/report.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"

namespace assay::diagnosis {
namespace {

// In elements touched, each of which takes about five nanoseconds.
constexpr int64_t kQuickBudget = 24'000'000;
constexpr int64_t kThoroughBudget = 2'000'000'000;
// A guess that rewrites a whole operand must leave room for some more.
constexpr int64_t kLeastGuesses = 8;

int usual_channel_axis(const Model& model, const Tensor& y) {
  if (y.is_list() || y.rank() != 4) return kNone;
  return model.format == "onnx" || model.format.starts_with("caffe") ? 1 : 3;
}

int channel_axis(const Model& model, const Trace& trace) {
  const Tensor& y = trace.truth();
  for (int step = trace.steps(); step-- > 0;) {
    if (!trace.is_aligned(step) || trace.result(step).dims() != y.dims()) continue;
    const Op& op = trace.op(step);
    if (const auto* conv = op.as<Conv>()) return conv->channels_last ? y.rank() - 1 : 1;
    if (const auto* conv = op.as<ConvTranspose>()) return conv->channels_last ? y.rank() - 1 : 1;
    if (op.as<MatMul>() != nullptr) return kNone;
  }
  return usual_channel_axis(model, y);
}

double zero_point_of(const SourceTensor& tensor, const Trace& trace) {
  if (tensor.quantization.zero_points.size() == 1)
    return static_cast<double>(tensor.quantization.zero_points[0]);
  const int step = trace.rounding_step();
  if (step == kNone || trace.op(step).as<Quantize>() == nullptr) return 0;
  return trace.operands(step)[1].at(0);
}

/// Those that compute something from numbers, the last first.
std::vector<int> suspect_steps(const Trace& trace) {
  const auto is_numbers = [](const Tensor& x) {
    return !x.is_list() && x.dtype() != DType::string && x.size() > 0;
  };
  std::vector<int> steps;
  for (int step = trace.steps(); step-- > 0;) {
    const Tensors in = trace.operands(step);
    if (!in.empty() && is_numbers(in[0]) && std::ranges::none_of(in, &Tensor::is_list) &&
        is_numbers(trace.result(step)) && !is_view(trace.op(step))) {
      steps.push_back(step);
    }
  }
  return steps;
}

}  // namespace

Diagnosis describe(const Model& model, const Tensor& got, const Score& score) {
  return {std::ssize(score.wrong), flattened(got).size(),
          pattern_of(got, score.wrong, usual_channel_axis(model, got)).text};
}

Diagnosis diagnose(const Model& model, int tensor, const Trace& trace, const Tensor& got,
                   const Score& score, Effort effort) {
  if (got.is_list() || got.dtype() == DType::string || got.dims() != trace.truth().dims())
    return describe(model, got, score);
  const Pattern pattern = pattern_of(got, score.wrong, channel_axis(model, trace));
  Diagnosis result{std::ssize(score.wrong), got.size(), pattern.text};
  if (!pattern.text.starts_with("all ")) {
    const std::string by_value = operand_pattern(trace, score.wrong);
    result.pattern =
        by_value + (by_value.empty() || pattern.text.empty() ? "" : "; ") + pattern.text;
  }

  const bool is_worst_wrong = std::ranges::binary_search(score.wrong, score.worst_at);
  const int64_t budget = effort == Effort::quick ? kQuickBudget : kThoroughBudget;
  Search search(trace,
                {got, score.wrong, is_worst_wrong ? score.worst_at : score.wrong[0], pattern.shared,
                 zero_point_of(model.tensors[tensor], trace)},
                budget);
  const std::vector<int> steps = suspect_steps(trace);
  // It is common, and one element rules it out.
  for (const int step : steps) guess_at_pair_saturation(search, step);
  guess_at_result(search);
  for (const int step : steps) guess_at_roles(search, step);
  search.settle_early();
  for (const auto family : {guess_at_terms, guess_at_windows, guess_at_attributes,
                            guess_at_precision, guess_at_layout}) {
    for (const int step : steps) {
      if (!search.wants(0)) break;
      const bool rewrites_operands = family == guess_at_precision || family == guess_at_layout;
      const auto is_large = [&](const Tensor& x) { return x.size() > budget / kLeastGuesses; };
      if (rewrites_operands && std::ranges::any_of(trace.operands(step), is_large)) {
        result.is_cut_short = true;
      } else {
        family(search, step);
      }
    }
  }
  guess_at_rows(search);
  result.cause = search.cause();
  result.is_cut_short = result.is_cut_short || search.is_spent();
  return result;
}

std::string extent_text(const Diagnosis& diagnosis) {
  return fmt::format("{} of {} {} wrong{}{}", with_commas(diagnosis.wrong_elements),
                     count_of(diagnosis.elements, "element"),
                     diagnosis.wrong_elements == 1 ? "is" : "are",
                     diagnosis.pattern.empty() ? "" : ", ", diagnosis.pattern);
}

}  // namespace assay::diagnosis
