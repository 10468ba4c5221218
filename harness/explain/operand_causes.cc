#include <algorithm>
#include <cmath>

#include "harness/explain/causes.h"
#include "harness/explain/changed_step.h"
#include "harness/explain/numbers.h"
#include "harness/explain/steps.h"
#include "harness/report.h"

#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/movement/movement.h"
#include "kernels/sampling/taps.h"

namespace assay::diagnosis {
namespace {

constexpr size_t kMostOperands = 8;
// A slice that was left unwritten is the plainer reading of what an element of 0 gives too.
constexpr double kOneElement = 4;
constexpr double kWholeOperand = 2;

bool is_added(const Op& op, size_t operand) {
  if (is_product(op) || op.as<MultiplyAdd>() != nullptr) return operand >= 2;
  if (op.as<Dequantize>() != nullptr) return operand == 1 || operand == 3;
  if (op.as<Quantize>() != nullptr) return operand == 1;
  const auto* binary = op.as<Binary>();
  return binary != nullptr && binary->operation <= Operation::subtract;
}

/// Exporters spell out a normalization's epsilon as the addition of a tiny constant.
bool is_epsilon(const Trace& trace, int step, size_t operand) {
  constexpr double kLargestEpsilon = 2e-3;
  const ValueId id = trace.node(step).inputs[operand];
  const Tensor& x = trace.value(id);
  return name_of(trace.op(step)) == "add" && trace.is_constant(id) && x.size() == 1 &&
         x.at(0) > 0 && x.at(0) <= kLargestEpsilon;
}

/// The element of an added operand that the worst element takes.
int64_t added_position(const Search& search, int step, size_t operand) {
  const Trace& trace = search.trace;
  const Tensors in = trace.operands(step);
  if (!is_product(trace.op(step))) {
    return broadcast_position(in[operand], trace.result(step).dims(), search.symptoms.worst);
  }
  return factors_of(trace.op(step), {in, result_types(trace.op(step), in)}, search.symptoms.worst)
      .bias;
}

void guess_at_addend(Search& search, int step, size_t i) {
  const Trace& trace = search.trace;
  const ValueId id = trace.node(step).inputs[i];
  const bool is_bias = trace.op(step).as<Binary>() == nullptr || trace.is_constant(id) ||
                       trace.value(id).size() < trace.result(step).size();
  const bool is_tiny = is_epsilon(trace, step, i);
  const char* kind = is_tiny ? "epsilon" : is_bias ? "dropped_bias" : "dropped_term";
  const std::string name = is_tiny ? "epsilon" : operand_text(trace, step, i);
  if (trace.is_aligned(step) && trace.value(id).size() > 1) {
    const int64_t at = added_position(search, step, i);
    search.try_change(
        {kind, operand_text(trace, step, i, at) + " were 0", 0, kOneElement},
        on_operand(step, i, [at](const Tensor& x) { return with_element(x, at, 0); }));
  }
  search.try_change({kind, name + " were 0", 0, kWholeOperand},
                    on_operand(step, i, [](const Tensor& x) { return filled_like(x, 0); }));
  if (!is_bias) return;
  search.try_change({"repeated_term", name + " were counted twice", 0, kWholeOperand},
                    on_operand(step, i, [](const Tensor& x) {
                      return mapped(x, [](double v) { return 2 * v; });
                    }));
  search.try_change(
      {"sign", name + " had the other sign", 0, kWholeOperand},
      on_operand(step, i, [](const Tensor& x) { return mapped(x, [](double v) { return -v; }); }));
}

/// Folding a normalization into a product leaves one bias, made of three.
void guess_at_folded_bias(Search& search, int step) {
  const Trace& trace = search.trace;
  const Tensors in = trace.operands(step);
  if (trace.op(step).as<MultiplyAdd>() == nullptr || in.size() < 4 || !trace.is_aligned(step))
    return;
  const int source = trace.producer(trace.node(step).inputs[0]);
  Tensor inner = filled_like(in[3], 0);
  if (source != kNone && is_product(trace.op(source)) && trace.node(source).inputs.size() > 2) {
    const Tensor& bias = trace.value(trace.node(source).inputs[2]);
    if (bias.size() == inner.size()) inner = bias.reshaped(inner.dims());
  }
  const int64_t at = added_position(search, step, 2);
  if (in[2].size() != in[3].size()) return;
  search.try_change({"dropped_bias", fmt::format("the folded bias[{}] were 0", at), 0, kOneElement},
                    {step, [=](Tensors& x) {
                       x[2] = with_element(x[2], at, 0);
                       x[3] = with_element(x[3], at, inner.at(at));
                     }});
  search.try_change({"dropped_bias", "the folded bias were 0", 0, kWholeOperand},
                    {step, [=](Tensors& x) {
                       x[2] = filled_like(x[2], 0);
                       x[3] = inner;
                     }});
}

void guess_at_scalar(Search& search, int step, size_t i) {
  const Trace& trace = search.trace;
  const ValueId id = trace.node(step).inputs[i];
  const Tensor& x = trace.value(id);
  if (x.size() != 1 || !is_float(x.dtype()) || !trace.is_constant(id) || !std::isfinite(x.at(0)))
    return;
  const double value = x.at(0);
  const bool is_tiny = is_epsilon(trace, step, i);
  const std::string name = is_tiny ? "epsilon" : operand_text(trace, step, i);
  search.try_fitted(
      {is_tiny ? "epsilon" : "constant", name + " were {}, not " + number_text(value)}, value,
      [=](double other) {
        return on_operand(step, i, [other](const Tensor& y) { return filled_like(y, other); });
      });
}

Tensor reindexed(const Tensor& x, int axis, const std::function<int64_t(int64_t)>& source) {
  Taps taps;
  for (int64_t i = 0; i < x.dim(axis); ++i, taps.end_row()) {
    if (source(i) >= 0 && source(i) < x.dim(axis)) taps.add(source(i), 1);
  }
  return copy_along(x, axis, taps, 0);
}

void guess_transposed(Search& search, int step, size_t i) {
  const Tensor& x = search.trace.value(search.trace.node(step).inputs[i]);
  for (int b = x.rank(); b-- > 0;) {
    for (int a = b; a-- > 0;) {
      const bool is_square = x.dim(a) == x.dim(b);
      if (x.dim(a) == 1 || x.dim(b) == 1 || (!is_square && b != a + 1)) continue;
      Dims order = axis_range(0, x.rank());
      std::swap(order[a], order[b]);
      const std::string text =
          fmt::format("{} were transposed{}", operand_text(search.trace, step, i),
                      x.rank() == 2 ? "" : fmt::format(" on axes {} and {}", a, b));
      // Its memory is read with the other strides, or was written with them.
      search.try_change({"transposed", text}, on_operand(step, i, [=](const Tensor& y) {
                          Dims swapped = y.dims();
                          std::swap(swapped[a], swapped[b]);
                          return evaluate_as(Transpose{order}, {y.reshaped(swapped)});
                        }));
      if (is_square) continue;
      search.try_change({"transposed", text}, on_operand(step, i, [=](const Tensor& y) {
                          return evaluate_as(Transpose{order}, {y}).reshaped(y.dims());
                        }));
    }
  }
}

void guess_flipped(Search& search, int step, size_t i) {
  const Tensor& x = search.trace.value(search.trace.node(step).inputs[i]);
  std::vector<Dims> choices;
  // The spatial axes of a filter, in each layout.
  for (int first = 2; first >= 0 && x.rank() > 3 && i == 1; --first)
    choices.push_back(axis_range(first, first + x.rank() - 2));
  for (int axis = x.rank(); axis-- > 0;) choices.push_back({axis});
  for (const Dims& axes : choices) {
    if (std::ranges::any_of(axes, [&](int64_t axis) { return x.dim(axis) == 1; })) continue;
    search.try_change(
        {"flipped", fmt::format("{} were reversed on the axes {}",
                                operand_text(search.trace, step, i), list_text(axes))},
        on_operand(step, i, [&](Tensor y) {
          for (const int64_t axis : axes) {
            y = reindexed(y, static_cast<int>(axis),
                          [&](int64_t at) { return x.dim(axis) - 1 - at; });
          }
          return y;
        }));
  }
}

void guess_shifted(Search& search, int step, size_t i) {
  const Tensor& x = search.trace.value(search.trace.node(step).inputs[i]);
  const std::string name = operand_text(search.trace, step, i);
  for (int axis = x.rank(); axis-- > 0;) {
    const Dim size = x.dim(axis);
    const auto attempt = [&](const std::string& text,
                             const std::function<int64_t(int64_t)>& source) {
      return size > 1 &&
             search.try_change({"shifted_index", text}, on_operand(step, i, [&](const Tensor& y) {
                                 return reindexed(y, axis, source);
                               }));
    };
    for (const int by : {1, -1}) {
      const std::string text = fmt::format("{} were read one place {} on axis {}", name,
                                           by < 0 ? "earlier" : "later", axis);
      if (!attempt(text, [&](int64_t at) { return (at + by + size) % size; })) continue;
      attempt(text, [&](int64_t at) { return at + by; });
      attempt(text, [&](int64_t at) { return std::clamp<int64_t>(at + by, 0, size - 1); });
    }
    if (x.size() == size)
      attempt(fmt::format("the first element of {} stood for all", name),
              [](int64_t) { return 0; });
  }
}

}  // namespace

size_t data_operands(const Trace& trace, int step) {
  const Op& op = trace.op(step);
  const Traits traits = op.traits();
  const bool all = traits.elementwise || is_product(op) || has_real_value(op) || traits.nested;
  return std::min({trace.node(step).inputs.size(), kMostOperands,
                   all ? kMostOperands : static_cast<size_t>(std::max(traits.moved_operands, 1))});
}

std::string operand_text(const Trace& trace, int step, size_t operand) {
  const std::string name = trace.name(trace.node(step).inputs[operand]);
  if (name.empty()) return fmt::format("operand {} of the {}", operand, name_of(trace.op(step)));
  return fmt::format("\"{}\"", printable(name));
}

std::string operand_text(const Trace& trace, int step, size_t operand, int64_t position) {
  const ValueId id = trace.node(step).inputs[operand];
  if (!trace.name(id).empty()) return printable(trace.name(id, position));
  return fmt::format("element {} of {}", index_text(trace.value(id), position),
                     operand_text(trace, step, operand));
}

Change on_operand(int step, size_t operand, std::function<Tensor(const Tensor&)> edit) {
  return {step,
          [operand, edit = std::move(edit)](Tensors& in) { in[operand] = edit(in[operand]); }};
}

void guess_at_roles(Search& search, int step) {
  const Trace& trace = search.trace;
  const Op& op = trace.op(step);
  const Tensors in = trace.operands(step);
  const size_t count = op.as<Concat>() != nullptr ? in.size() : data_operands(trace, step);
  const std::string name = name_of(op);
  const bool commutes = name == "add" || name == "multiply" || name == "max" || name == "min";
  for (size_t i = 0; i + 1 < count && !commutes; ++i) {
    if (in[i].dtype() != in[i + 1].dtype() || (is_product(op) && in[i].dims() != in[i + 1].dims()))
      continue;
    search.try_change(
        {"swapped_operands", fmt::format("{} and {} were swapped", operand_text(trace, step, i),
                                         operand_text(trace, step, i + 1))},
        {step, [i](Tensors& x) { std::swap(x[i], x[i + 1]); }});
  }
  for (size_t i = 0; i < data_operands(trace, step); ++i) {
    if (is_added(op, i)) guess_at_addend(search, step, i);
    if (op.traits().elementwise) guess_at_scalar(search, step, i);
  }
  guess_at_folded_bias(search, step);
}

void guess_at_layout(Search& search, int step) {
  for (const auto guess : {guess_transposed, guess_flipped, guess_shifted}) {
    for (size_t i = data_operands(search.trace, step); i-- > 0;) guess(search, step, i);
  }
}

}  // namespace assay::diagnosis
