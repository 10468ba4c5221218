// Faults in the last step of quantized arithmetic: its multiplier, its rounding and its clamp.
#include <algorithm>
#include <cmath>

#include "harness/explain/causes.h"
#include "harness/explain/steps.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/fixed/rescale.h"

namespace assay::diagnosis {
namespace {

void guess_rounding_rule(Search& search) {
  const double zero = search.symptoms.zero_point;
  const std::pair<const char*, double (*)(double)> rules[] = {
      {"ties were rounded away from zero", [](double x) { return std::round(x); }},
      {"ties were rounded to even", [](double x) { return std::nearbyint(x); }},
      {"ties were rounded up", [](double x) { return std::floor(x + 0.5); }},
      {"ties were rounded down", [](double x) { return std::ceil(x - 0.5); }},
      {"the result were rounded down, not to the nearest", [](double x) { return std::floor(x); }},
      {"the result were truncated, not rounded to the nearest",
       [](double x) { return std::trunc(x); }},
      {"the result were rounded up, not to the nearest", [](double x) { return std::ceil(x); }}};
  for (const auto& rule : rules) {
    search.try_values({"rounding", rule.first}, [&](int64_t at, double room) {
      const double x = search.real(at) - zero;
      const bool is_tie = x - std::floor(x) == 0.5;
      const double slack = is_tie ? 0 : room * std::max(search.tolerance(at) - 0.5, 0.0);
      return Interval{rule.second(x - slack) + zero, rule.second(x + slack) + zero};
    });
  }
}

/// `unclamped` gives the real value at a position, and its slack.
void guess_no_clamp(Search& search, const std::function<Steps(int64_t)>& unclamped) {
  const DType dtype = search.trace.truth().dtype();
  const double span = highest(dtype) - lowest(dtype) + 1;
  search.try_values({"skipped", "the fused activation were skipped"}, [&](int64_t at, double room) {
    const Steps y = unclamped(at);
    const double centre = std::clamp(y.real, lowest(dtype), highest(dtype));
    return Interval{centre - room * (0.5 + y.slack), centre + room * (0.5 + y.slack)};
  });
  search.try_values(
      {"overflow", "the result wrapped around, and did not saturate"},
      [&](int64_t at, double room) {
        const Steps y = unclamped(at);
        const bool overflows = y.real < lowest(dtype) || y.real > highest(dtype);
        const double centre =
            overflows ? y.real - span * std::floor((y.real - lowest(dtype) + 0.5) / span)
                      : search.real(at);
        return Interval{centre - room * (0.5 + y.slack), centre + room * (0.5 + y.slack)};
      });
}

void guess_scaling(Search& search, const Tensor& sums, const Scaling& scaling) {
  const int64_t channels = std::ssize(scaling.multipliers);
  const auto scaled = [&](int64_t at, int64_t channel) {
    const double multiplier = scaling.multipliers[channel];
    const double real = sums.at(at) * multiplier;
    return Steps{real + scaling.zero_point, rescale_slack(multiplier, real)};
  };
  guess_no_clamp(search, [&](int64_t at) { return scaled(at, at % channels); });
  const DType dtype = search.trace.truth().dtype();
  const auto borrowed = [&](const char* text, const std::function<int64_t(int64_t)>& channel) {
    search.try_values({"shifted_index", text}, [&](int64_t at, double room) {
      const Steps y = scaled(at, channel(at % channels));
      const double centre = std::clamp(y.real, std::max(search.clamp().low, lowest(dtype)),
                                       std::min(search.clamp().high, highest(dtype)));
      return Interval{centre - room * (0.5 + y.slack), centre + room * (0.5 + y.slack)};
    });
  };
  if (std::ranges::min(scaling.multipliers) == std::ranges::max(scaling.multipliers)) return;
  borrowed("every channel had the scale of the first", [](int64_t) { return 0; });
  borrowed("each channel had the scale of the next", [&](int64_t c) { return (c + 1) % channels; });
  borrowed("each channel had the scale of the one before",
           [&](int64_t c) { return (c + channels - 1) % channels; });
}

}  // namespace

void guess_at_requantizing(Search& search) {
  guess_rounding_rule(search);
  const int step = search.trace.rounding_step();
  const Op& op = search.trace.op(step);
  const Tensors in = search.trace.operands(step);
  if (const std::optional<Scaling> scaling = scaling_of(op, in[0]))
    guess_scaling(search, in[0], *scaling);
  if (op.as<Quantize>() == nullptr || in[1].size() != 1) return;
  guess_no_clamp(search, [&](int64_t at) {
    return Steps{in[0].at(at) + in[1].at(0), search.tolerance(at) - 0.5};
  });
}

}  // namespace assay::diagnosis
