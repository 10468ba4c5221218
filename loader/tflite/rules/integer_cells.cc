// Recurrent cells on integers. Values are held as i32, and multipliers are formed in float32
// wherever LiteRT forms them so.
#include <cmath>

#include "kernels/fixed/gates.h"
#include "kernels/fixed/rescale.h"
#include "loader/tflite/rules/cells.h"
#include "loader/tflite/rules/quantized.h"
#include "lower/linear.h"

namespace assay::tflite {
namespace {

constexpr int kGateIntegerBits = 3;
constexpr float kGateStep = 0x1p-12F;
constexpr int kFractionBits = 15;

Expr as_i32(Expr x) { return convert(x, DType::i32); }

Expr saturated(Expr x, DType range) { return clamp(x, lowest(range), highest(range)); }

/// x / 2^count, with ties away from zero.
Expr shifted_down(Expr x, int count) {
  if (count == 0) return x;
  return (x + unary(Function::sign, x) * std::ldexp(1, count - 1)) / std::ldexp(1, count);
}

Expr multiplied(const LiteNode& node, Expr x, float multiplier) {
  const Rescale how{.channels = {multiplier}, .to = Bounded::whole({DType::i32})};
  return emit_rounded(node, rescale(how, Rounding::reference), {x});
}

Expr less_zero_point(Expr x, int64_t zero_point) {
  return x.builder().emit(Centre{zero_point}, {x});
}

Expr gate_function(Expr x, bool is_tanh, int integer_bits = kGateIntegerBits) {
  return x.builder().emit(FixedGate{is_tanh, integer_bits}, {x});
}

float input_scale(const LiteNode& node, int input) {
  return static_cast<float>(node.input_info(input).scale());
}

void require_type(const LiteNode& node, int input, DType dtype) {
  require(node.input(input).dtype() == dtype, "input {} must be {}, not {}", input, dtype,
          node.input(input).type());
}

/// The scale of a memory is a power of two.
int memory_integer_bits(const TensorInfo& memory) {
  int exponent = 0;
  std::frexp(memory.scale() * std::sqrt(0.5), &exponent);
  const int bits = kFractionBits + exponent;
  require(std::abs(std::ldexp(memory.scale(), -exponent) - 1) < 1e-3 && bits >= 0 && bits <= 6,
          "the scale of the cell state is {}, not a power of two from 2^-15 to 2^-9",
          memory.scale());
  return bits;
}

/// A limit in whole steps, of which 0 means none.
Expr clipped_in_steps(Expr x, double limit, float scale, DType range) {
  const double steps =
      std::trunc(std::min<double>(static_cast<float>(limit) / scale, highest(range)));
  return steps > 0 ? clamp(x, -steps, steps) : x;
}

class IntegerLstm {
 public:
  IntegerLstm(const LiteNode& node, const LstmLayer& layer)
      : node_(node),
        layer_(layer),
        at_(layer.at),
        output_(node.input_info(at_.output_state)),
        memory_bits_(memory_integer_bits(node.input_info(at_.output_state + 1))),
        has_norm_(node.has_input(at_.norm(kForgetGate))),
        first_gate_(node.has_input(at_.weights(kInputGate)) ? kInputGate : kForgetGate) {}

  /// The input's share of each gate that the cell has.
  Exprs shares() const {
    const Expr x = less_zero_point(layer_.x, node_.input_info(0).zero_point());
    Exprs shares;
    for (int gate = first_gate_; gate < kGates; ++gate) {
      require_type(node_, at_.weights(gate), DType::i8);
      require_type(node_, at_.recurrent(gate), DType::i8);
      Expr sums = dense(x, node_.input(at_.weights(gate)));
      if (!has_norm_) sums = sums + node_.input(at_.bias(gate));
      const float by = scale(at_.weights(gate)) * scale(0) / step_of(gate);
      shares.push_back(saturated(multiplied(node_, sums, by), DType::i16));
    }
    return shares;
  }

  Exprs advance(Subgraph& inner, const Exprs& shares, const Exprs& state) const {
    const Expr last = less_zero_point(state[0], output_.zero_point());
    const auto open = [&](int gate, Expr memory) {
      return opened(inner, gate, shares[gate - first_gate_], last, memory);
    };
    Expr memory = as_i32(state[1]);
    const Expr forget = open(kForgetGate, memory);
    const Expr input =
        first_gate_ == kInputGate ? open(kInputGate, memory) : highest(DType::i16) - forget;
    const Expr fresh = shifted_down(input * open(kCellGate, memory), kFractionBits + memory_bits_);
    memory = saturated(shifted_down(forget * memory, kFractionBits) + fresh, DType::i16);
    memory = clipped_in_steps(memory, layer_.cell_clip, scale(at_.output_state + 1), DType::i16);
    const Expr hidden = open(kOutputGate, memory) * gate_function(memory, true, memory_bits_);
    return {convert(projected(inner, hidden), DType::i8), convert(memory, DType::i16)};
  }

 private:
  float scale(int input) const { return input_scale(node_, input); }
  float step_of(int gate) const {
    return has_norm_ ? static_cast<float>(node_.intermediate_info(gate).scale()) : kGateStep;
  }

  Expr opened(Subgraph& inner, int gate, Expr share, Expr last, Expr memory) const {
    const auto operand = [&](int input) { return inner.use(node_.input(input)); };
    const auto add = [&](Expr sum, Expr term, float by) {
      return saturated(sum + multiplied(node_, term, by / step_of(gate)), DType::i16);
    };
    Expr sum = add(share, dense(last, operand(at_.recurrent(gate))),
                   scale(at_.recurrent(gate)) * scale(at_.output_state));
    if (const int peephole = at_.peephole(gate); node_.has_input(peephole)) {
      sum = add(sum, as_i32(operand(peephole)) * memory,
                std::ldexp(scale(peephole), memory_bits_ - kFractionBits));
    }
    if (has_norm_) {
      const float gain_scale = scale(at_.norm(gate));
      const int64_t floor = std::max<int64_t>(nearest_away(std::trunc(10000 * gain_scale)), 1);
      const Expr normal = sum.builder().emit(FixedNormalize{floor}, {sum});
      const Expr moved = normal * as_i32(operand(at_.norm(gate))) + operand(at_.bias(gate));
      sum = multiplied(node_, shifted_down(moved, 10), gain_scale / kGateStep);
    }
    return gate_function(sum, gate == kCellGate);
  }

  /// From the product of two fractions to the steps of the output.
  Expr projected(Subgraph& inner, Expr hidden) const {
    // Files for microcontrollers list no intermediate tensors, and have no projection.
    const bool is_output = node_.info().intermediates.empty() && !node_.has_input(at_.projection());
    const TensorInfo& info = is_output ? output_ : node_.intermediate_info(kGates);
    const auto zero_point = static_cast<double>(info.zero_point());
    const Expr steps = multiplied(node_, hidden, static_cast<float>(0x1p-30 / info.scale()));
    if (!node_.has_input(at_.projection())) return saturated(steps + zero_point, DType::i8);

    // Here LiteRT subtracts the zero point, and adds it again after saturating.
    const Expr centred = convert(saturated(steps - zero_point, DType::i8) + zero_point, DType::i16);
    Expr sums = dense(centred, inner.use(node_.input(at_.projection())));
    if (const Expr bias = node_.optional_input(at_.projection_bias()))
      sums = sums + inner.use(bias);
    const float by =
        scale(at_.projection()) * static_cast<float>(info.scale()) / scale(at_.output_state);
    const Expr output = multiplied(node_, sums, by) + static_cast<double>(output_.zero_point());
    return clipped_in_steps(saturated(output, DType::i8), layer_.projection_clip,
                            static_cast<float>(node_.output_info().scale()), DType::i8);
  }

  const LiteNode& node_;
  const LstmLayer& layer_;
  const LstmOperands& at_;
  const TensorInfo& output_;
  int memory_bits_;
  bool has_norm_;
  int first_gate_;
};

/// The product of a 16-bit number and a fraction, with ties going up.
Expr times_fraction(Expr x, Expr fraction) {
  return binary(Operation::floor_divide, x * fraction + 0x1p14, 0x1p15);
}

}  // namespace

Exprs integer_lstm(const LiteNode& node, LstmLayer layer) {
  if (node.input(0).dtype() != DType::i8 || node.info().intermediates.size() > kGates + 1) {
    unsupported("an integer LSTM is supported with int8 inputs and 16-bit gates");
  }
  require_type(node, layer.at.output_state, DType::i8);
  require_type(node, layer.at.output_state + 1, DType::i16);
  const IntegerLstm cell(node, layer);
  layer.recurrence.sequences = cell.shares();
  return recur(layer.recurrence, [&](Subgraph& inner, const Exprs& step, const Exprs& state) {
    return cell.advance(inner, step, state);
  });
}

Exprs integer_basic_lstm(const LiteNode& node) {
  constexpr int kMemoryBits = 4;
  constexpr int kMiddle = 128;  // the zero point of activations, whatever the file says
  require_type(node, 0, DType::u8);
  require_type(node, 4, DType::i16);
  require(memory_integer_bits(node.output_info(1)) == kMemoryBits,
          "the scale of the state must be 2^-11, not {}", node.output_info(1).scale());
  const Expr joined = concat({node.input(0), node.input(1)}, 1);
  const Expr products = dense(less_zero_point(joined, kMiddle),
                              less_zero_point(node.input(2), node.input_info(2).zero_point()));
  const Expr sums = saturated(
      multiplied(node, products + node.input(3), input_scale(node, 3) / kGateStep), DType::i16);
  const Expr gates = split_axis(sums, 1, {4.0, size_of(node.input(1), 1)});
  const auto open = [&](int gate) { return gate_function(pick(gates, 1, gate), gate == 1); };
  const Expr memory = saturated(shifted_down(times_fraction(open(1), open(0)), kMemoryBits) +
                                    times_fraction(as_i32(node.input(4)), open(2)),
                                DType::i16);
  const Expr output = times_fraction(gate_function(memory * 2.0, true), open(3));
  return {convert(saturated(shifted_down(output, 8), DType::i8) + kMiddle, DType::u8),
          convert(memory, DType::i16), joined, convert(sums, DType::i16)};
}

Expr integer_svdf_features(const LiteNode& node) {
  require_type(node, 0, DType::i8);
  require_type(node, 1, DType::i8);
  if (node.input(4).dtype() != DType::i16) unsupported("an integer SVDF must have an int16 state");
  const Expr sums =
      dense(less_zero_point(node.input(0), node.input_info(0).zero_point()), node.input(1));
  const float by = input_scale(node, 0) * input_scale(node, 1) / input_scale(node, 4);
  return convert(saturated(multiplied(node, sums, by), DType::i16), DType::i16);
}

// The fused activation is left to the range of the output.
Expr integer_svdf_result(const LiteNode& node, Expr sums) {
  const TensorInfo& output = node.output_info();
  const float by = input_scale(node, 4) * input_scale(node, 2) / static_cast<float>(output.scale());
  const Expr steps = multiplied(node, sums, by) + static_cast<double>(output.zero_point());
  return convert(saturated(steps, DType::i8), DType::i8);
}

}  // namespace assay::tflite
