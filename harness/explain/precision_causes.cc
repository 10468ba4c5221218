// Faults in which a step is computed in another type.
#include <algorithm>
#include <cmath>

#include "harness/explain/causes.h"
#include "harness/explain/changed_step.h"
#include "harness/explain/steps.h"
#include "ir/convert.h"
#include "kernels/blocks.h"

namespace assay::diagnosis {
namespace {

template <int Bits>
double nearest_of(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, Bits)), exponent - Bits);
}

template <int Bits>
double truncated_to(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::trunc(std::ldexp(fraction, Bits)), exponent - Bits);
}

Tensor in_255_steps(const Tensor& x) {
  float largest = 0;
  for (const double value : x.doubles())
    largest = std::max(largest, static_cast<float>(std::abs(value)));
  const float scale = largest / 127;
  return mapped(x, [scale](double value) {
    return std::nearbyint(static_cast<float>(value) / scale) * scale;
  });
}

void guess_integer_types(Search& search, int step) {
  const Trace& trace = search.trace;
  const Op& op = trace.op(step);
  const DType result = trace.result(step).dtype();
  const size_t count = data_operands(trace, step);
  for (size_t i = 0; i < count; ++i) {
    const DType dtype = trace.value(trace.node(step).inputs[i]).dtype();
    if (dtype != DType::i8 && dtype != DType::u8) continue;
    const DType other = dtype == DType::i8 ? DType::u8 : DType::i8;
    search.try_change(
        {"sign", fmt::format("{} were read as {}", operand_text(trace, step, i), other)},
        on_operand(step, i,
                   [=](const Tensor& x) { return converted(converted(x, other), DType::i16); }));
  }
  if (!is_integer(result) || bit_width(result) < 32 || has_real_value(op)) return;
  for (const DType type : {DType::f32, DType::f64}) {
    if (op.traits().nested || significand_bits(type) >= bit_width(result)) continue;
    search.try_change({"precision", fmt::format("the {} were computed in {}", name_of(op), type)},
                      {step, {}, {}, [=, &op](const Tensor&, Tensors in) {
                         for (size_t i = 0; i < count; ++i) in[i] = converted(in[i], type);
                         return converted(evaluate(op, in, type), result);
                       }});
  }
  if (trace.node(step).outputs[0] == trace.last() || !op.traits().arithmetic) return;
  search.try_change({"overflow", fmt::format("the {} wrapped around as i16", name_of(op))},
                    {step, {}, {}, [](const Tensor& y, const Tensors&) {
                       return converted(converted(y, DType::i16), y.dtype());
                     }});
  search.try_change({"saturation", fmt::format("the {} saturated as i16", name_of(op))},
                    {step, {}, {}, [](const Tensor& y, const Tensors&) {
                       return mapped(y, [](double x) {
                         return std::clamp(x, lowest(DType::i16), highest(DType::i16));
                       });
                     }});
}

}  // namespace

std::span<const NarrowFormat> narrow_formats() {
  static constexpr NarrowFormat kFormats[] = {
      {"rounded to float16", 11, [](double x) { return round_to(DType::f16, x); }, DType::f16},
      {"rounded to bfloat16", 8, [](double x) { return round_to(DType::bf16, x); }, DType::bf16},
      {"rounded to float32", 24, [](double x) { return round_to(DType::f32, x); }, DType::f32},
      {"rounded to tf32", 11, nearest_of<11>},
      {"truncated to tf32", 11, truncated_to<11>},
      {"truncated to bfloat16", 8, truncated_to<8>}};
  return kFormats;
}

void guess_at_precision(Search& search, int step) {
  const Trace& trace = search.trace;
  const Tensors in = trace.operands(step);
  std::vector<size_t> floats;
  for (size_t i = data_operands(trace, step); i-- > 0;) {
    if (is_float(in[i].dtype())) floats.push_back(i);
  }
  const std::string name = name_of(trace.op(step));
  for (const NarrowFormat& format : narrow_formats()) {
    if (floats.empty() ||
        format.bits >= significand_bits(trace.nominal(trace.node(step).inputs[floats[0]])))
      continue;
    const auto narrow = [&format](const Tensor& x) {
      return format.type == DType::unknown ? mapped(x, format.round)
                                           : converted(converted(x, format.type), x.dtype());
    };
    const auto all = [&](Tensors& x) {
      for (const size_t i : floats) {
        if (i < 2 || !is_product(trace.op(step))) x[i] = narrow(x[i]);
      }
    };
    const auto narrow_result = [&](const Tensor& y, const Tensors&) {
      return is_float(y.dtype()) ? narrow(y) : y;
    };
    if (floats.size() > 1) {
      search.try_change(
          {"precision", fmt::format("the operands of the {} were {}", name, format.name)},
          {step, all});
    }
    if (floats.size() > 1 && format.type == DType::unknown) continue;
    for (const size_t i : floats) {
      search.try_change(
          {"precision", fmt::format("{} were {}", operand_text(trace, step, i), format.name)},
          on_operand(step, i, narrow));
    }
    const auto every = [&](Tensors& x) {
      for (const size_t i : floats) x[i] = narrow(x[i]);
    };
    const Guess both{"precision", fmt::format("the operands of the {}, and the result, were {}",
                                              name, format.name)};
    search.try_change(both, {step, every}, format.round);
    if (floats.size() > 2) search.try_change(both, {step, all}, format.round);
    if (trace.node(step).outputs[0] == trace.last()) continue;
    search.try_change({"precision", fmt::format("the result of the {} were {}", name, format.name)},
                      {step, {}, {}, narrow_result});
  }
  if (is_product(trace.op(step)) && !floats.empty()) {
    search.try_change({"precision", operand_text(trace, step, 1) + " were quantized to 8 bits"},
                      on_operand(step, 1, in_255_steps));
  }
  guess_integer_types(search, step);
}

}  // namespace assay::diagnosis
