#include "harness/explain/changed_step.h"

#include <cmath>

#include "harness/explain/steps.h"
#include "kernels/blocks.h"
#include "kernels/elementwise/quantize.h"

namespace assay::diagnosis {
namespace {

// Keeps the last digits of the real value from deciding a tie.
constexpr double kHalfStepAndMore = 0.5 + 0x1p-20;

struct FirstOperand {
  static constexpr std::string_view kName = "first_operand";
  static Traits traits() { return {.elementwise = true}; }
  static Type infer(Operands in) { return in[0].without_value(); }
  static Tensor eval(const Call& call) { return call.in[0]; }
};

Tensor real_value(const Op& op, const Tensors& in) {
  if (const auto* rounded = op.as<Rounded>())
    return rounded->ideal({in, result_types(op, in)}).real;
  const auto* quantize = op.as<Quantize>();
  if (quantize == nullptr) return converted(evaluate(op, in), DType::f64);
  const auto place = [low = lowest(quantize->to), high = highest(quantize->to)](double zero_point,
                                                                                double steps) {
    return std::clamp(steps + zero_point, low, high);
  };
  return map_elements(DType::f64, place, in[1], in[0]);
}

}  // namespace

bool has_real_value(const Op& op) {
  const auto* quantize = op.as<Quantize>();
  return op.as<Rounded>() != nullptr || (quantize != nullptr && is_integer(quantize->to));
}

bool is_elementwise(const Rounded& op) {
  const auto mentions = [&](std::string_view word) {
    return op.routine.find(word) != std::string_view::npos;
  };
  return !mentions("product") && !mentions("softmax") && !mentions("norm") && !mentions("hybrid") &&
         !mentions("bilinear");
}

OpPtr unchanged_operand() { return make_op(FirstOperand{}); }

Tensors ChangedStep::operands(const Call& call) const {
  Tensors in(call.in.begin(), call.in.end());
  if (change.before) change.before(in);
  return in;
}

Tensors ChangedStep::eval(const Call& call) const {
  const Tensors in = operands(call);
  Tensors results = gives_real ? Tensors{real_value(op(), in)}
                               : op().eval({in, result_types(op(), in, stored), call.executor});
  if (change.after) results[0] = change.after(results[0], in);
  return results;
}

Tensor ChangedStep::noise(const Call& call, const Tensor& y, const Noise& target) const {
  if (gives_real) return {};
  const Tensors in = operands(call);
  const Types out = result_types(op(), in, stored);
  if (!is_float(out[0].dtype)) return {};
  const Call inner{in, out, call.executor};
  const Tensor own = change.after ? op().eval(inner)[0] : y;
  return own.dims() == y.dims() ? op().noise(inner, own, target) : Tensor();
}

Tensor ChangedStep::slack(const Call& call) const {
  if (!gives_real) return {};
  const Tensors in = operands(call);
  const auto* rounded = op().as<Rounded>();
  if (rounded == nullptr) {
    return map_elements(
        DType::f64, [](double) { return kHalfStepAndMore; }, in[0]);
  }
  const Types out = result_types(op(), in);
  const Ideal ideal = rounded->ideal({in, out});
  if (is_float(stored)) return ideal.slack;
  // Tables and fixed-point routines may lose more than the slack.
  const auto reach = [](double slack, double real, double exact) {
    return std::max(kHalfStepAndMore + slack, std::abs(exact - real));
  };
  return map_elements(DType::f64, reach, ideal.slack, ideal.real, rounded->eval({in, out}));
}

}  // namespace assay::diagnosis
