#include "interpreter/shadow.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "interpreter/operand_rounding.h"
#include "ir/random.h"
#include "kernels/blocks.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/fixed/rounded.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

/// y + amplitude·sigma, with a random sign for each element.
Tensor displaced(const Tensor& y, const Tensor& sigma, double amplitude, uint64_t seed) {
  std::array<std::array<double, 4>, 16> signs{};
  for (size_t bits = 0; bits < 16; ++bits) {
    for (size_t i = 0; i < 4; ++i) signs[bits][i] = (bits >> i & 1) != 0 ? amplitude : -amplitude;
  }
  return map_reals(std::array{y, sigma}, y.dtype(), y.dims(), [&](const RealBlocks& blocks) {
    std::array<double, kBlockSize> factors;
    for (size_t i = 0; i < blocks.out.size(); i += 64) {
      uint64_t bits = derive_seed(seed, blocks.first + i);
      for (size_t k = 0; k < 64; k += 4, bits >>= 4) {
        std::memcpy(&factors[i + k], &signs[bits & 15], sizeof(signs[0]));
      }
    }
    vm::multiply_add(blocks.in[1], factors, blocks.in[0], blocks.out);
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const double moved = blocks.out[i];
      const double value = blocks.in[0][i];
      blocks.out[i] = std::isnan(moved) ? value : moved;  // sigma says nothing about infinities
    }
  });
}

/// `y` with the marked elements as unlike the true ones as its type allows.
Tensor unsettled(const Tensor& y, const Tensor& marks, uint64_t seed) {
  Tensor result = y.clone();
  for (int64_t i = 0; i < y.size(); ++i) {
    if (marks.as<uint8_t>()[i] == 0) continue;
    const bool up = (derive_seed(seed, i) & 1) != 0;
    double other = up ? highest(y.dtype()) : lowest(y.dtype());
    if (is_float(y.dtype())) other = std::isnan(y.at(i)) ? (up ? 1 : -1) : std::nan("");
    result.write(i, std::span<const double>(&other, 1));
  }
  return result;
}

/// What another honest kernel might give.
Tensor rounded_otherwise(const Rounded& op, const Call& call, double amplitude, uint64_t seed) {
  const Ideal ideal = op.ideal(call);
  const DType dtype = call.out[0].dtype;
  if (is_float(dtype)) {
    return converted(displaced(ideal.real, ideal.slack, amplitude / kSigmasInSlack, seed), dtype);
  }
  const auto nearest = [low = lowest(dtype), high = highest(dtype)](double real) {
    return std::clamp(static_cast<double>(nearest_away(real)), low, high);
  };
  return map_elements(dtype, nearest,
                      displaced(ideal.real, ideal.slack, std::copysign(1, amplitude), seed));
}

/// Many kernels add the zero point before they round to a whole number, and that sum rounds too.
/// A tie fits a float32, so it keeps its one legal answer.
Tensor with_zero_point_rounded(const Tensor& steps, const Tensor& zero_point, double amplitude,
                               uint64_t seed) {
  const auto is_zero = [](const RealBlocks& blocks) {
    return std::ranges::all_of(blocks.in[0], [](double value) { return value == 0; });
  };
  if (all_blocks({&zero_point, 1}, zero_point.dims(), is_zero)) return steps;
  const auto sigma = [u = unit_roundoff(DType::f32)](double zero, double value) {
    const double sum = value + zero;
    return static_cast<float>(sum) == sum ? 0 : u * std::abs(sum) / 2;
  };
  return displaced(converted(steps, DType::f64), map_elements(DType::f64, sigma, zero_point, steps),
                   amplitude, seed);
}

}  // namespace

Tensor Shadow::unrounded(const Tensor& x, uint64_t label) const {
  if (!x.is_list() && options_.precision.halves(x.dtype())) {
    return NarrowFormat{options_.precision.type_for(x.dtype())}.moved(x, options_.amplitude,
                                                                      derive_seed(~path_, label));
  }
  if (x.is_list() || !is_half(x.dtype())) return x;
  const double u = unit_roundoff(x.dtype());
  const Tensor sigma = map_elements(
      DType::f64, [u](double value) { return u * std::abs(value) / 2; }, x);
  return displaced(converted(x, DType::f32), sigma, options_.amplitude, derive_seed(~path_, label));
}

Tensor Shadow::sigma_of(const Op& op, int index, const Call& call, const Tensor& y,
                        const Noise& target) {
  if (walked_ == nullptr || !target.walk || op.traits().elementwise || path_ != options_.seed) {
    return op.noise(call, y, target);
  }
  Tensor& sigma = (*walked_)[index];
  if (!sigma || sigma.dims() != y.dims()) sigma = op.noise(call, y, target);
  return sigma;
}

/// The rounding of a computed value is in the noise of its operator, so only inputs and constants
/// move here, and any factor at tf32. True if `node` only copies, so that its result should move
/// instead: that may be a few rows of a large table.
bool Shadow::round_operands(const Graph& graph, const Node& node, Tensors& operands) const {
  const Precision& precision = options_.precision;
  const Traits traits = node.op->traits();
  const bool has_factors = is_product(*node.op);
  if (node.on_constants || (precision.is_tf32 && !has_factors)) return false;
  // Further operands, such as the scales of a resize, are settings and not data.
  size_t count = std::max(traits.moved_operands, 1);
  if (traits.elementwise || has_factors) count = precision.is_tf32 ? 2 : operands.size();
  for (size_t i = 0; i < std::min(count, operands.size()); ++i) {
    const Value& value = graph.values[node.inputs[i]];
    const bool is_computed = value.producer != kNone && !graph.nodes[value.producer].on_constants;
    if (!precision.rounds(value.nominal) || !is_float(operands[i].dtype()) ||
        (is_computed && !precision.is_tf32)) {
      continue;
    }
    if (traits.moved_operands > 0 && !traits.arithmetic) return true;
    operands[i] = rounded_operand(operands[i], value.nominal, derive_seed(path_, node.inputs[i]));
  }
  return false;
}

Tensor Shadow::rounded_operand(const Tensor& x, DType declared, uint64_t seed) const {
  const auto format = NarrowFormat::of_factors(options_.precision, declared);
  if (!format) return converted(converted(x, DType::f32), x.dtype());
  // A compiler may fold a scale into any weights, but leaves a lone 1 or 0.5 as it is.
  return converted(format->moved(x, options_.amplitude, seed, x.size() == 1), x.dtype());
}

Tensors Shadow::evaluate(const Graph& graph, int index, Tensors& operands) {
  const Node& node = graph.nodes[index];
  const Traits traits = node.op->traits();
  const auto is_list = [&](ValueId id) { return graph.values[id].type.is_list(); };
  const bool needs_declared_types = traits.nested || node.op->as<Bitcast>() != nullptr ||
                                    std::any_of(node.inputs.begin(), node.inputs.end(), is_list) ||
                                    std::any_of(node.outputs.begin(), node.outputs.end(), is_list);
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType declared = graph.values[node.inputs[i]].type.dtype;
    if (!is_half(declared) || operands[i].is_list()) continue;
    operands[i] = converted(operands[i], needs_declared_types ? declared : DType::f32);
  }
  const bool moves_result = options_.precision != Precision() && !needs_declared_types &&
                            round_operands(graph, node, operands);
  const auto* quantize = node.op->as<Quantize>();
  if (quantize != nullptr && is_integer(quantize->to) && !options_.keeps_rounding) {
    operands[0] = with_zero_point_rounded(operands[0], operands[1], options_.amplitude,
                                          derive_seed(~path_, ~index));
  }
  Types out = result_types(graph, node, operands);
  for (Type& type : out) {
    if (is_half(type.dtype) && !needs_declared_types) type.dtype = DType::f32;
  }

  const Call call{operands, out, this};
  const uint64_t seed = derive_seed(path_, index);
  const auto* rounded = node.op->as<Rounded>();
  if (rounded != nullptr && (is_float(out[0].dtype) || !options_.keeps_rounding)) {
    return {rounded_otherwise(*rounded, call, options_.amplitude, seed)};
  }
  const uint64_t outer_path = std::exchange(path_, seed);
  Tensors results = node.op->eval(call);
  path_ = outer_path;
  if (results.empty() || results[0].size() == 0) return results;

  Tensor& y = results[0];
  const Tensor marks = node.op->undefined(call, y);
  if (is_float(y.dtype())) {
    Noise target = options_.precision.noise_for(graph, node);
    target.walk = options_.careful;
    const bool is_direct =
        options_.direct != nullptr && path_ == options_.seed && (*options_.direct)[index];
    target.fast_algorithm = options_.careful && traits.fast_channel_axis >= 0 && !is_direct;
    if (const Tensor sigma = sigma_of(*node.op, index, call, y, target)) {
      y = displaced(y, sigma, options_.amplitude * (target.fast_algorithm ? kFastRms : 1), seed);
    }
  }
  for (size_t i = 0; moves_result && i < results.size(); ++i) {
    if (!is_float(results[i].dtype())) continue;
    results[i] = rounded_operand(results[i], graph.values[node.outputs[i]].nominal, seed);
  }
  if (marks) y = unsettled(y, marks, seed);
  return results;
}

}  // namespace assay
