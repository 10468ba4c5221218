// LSTM, RNN, SVDF and Circle's GRU. Each gives its outputs, then the next value of each operand
// that it overwrites: see loader/tflite/state.h.
#include "kernels/elementwise/convert.h"
#include "loader/tflite/rules.h"
#include "loader/tflite/rules/cells.h"
#include "lower/hybrid.h"
#include "lower/linear.h"
#include "lower/normalization.h"

namespace assay::tflite {
namespace {

constexpr double kGateNormEpsilon = 1e-8;

Expr sigmoid_of(Expr x) { return unary(Function::sigmoid, x); }
Expr tanh_of(Expr x) { return unary(Function::tanh, x); }
Expr clipped(Expr x, double limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

/// Old files declare symmetric 8-bit weights as uint8.
Expr signed_weights(Expr weights) {
  if (weights.dtype() != DType::u8) return weights;
  return weights.builder().emit(Bitcast{DType::i8}, {weights});
}

/// An optional input that scales other values one by one, as floats.
Expr real_input(const LiteNode& node, int input) {
  const Expr x = node.optional_input(input);
  if (!x || is_float(x.dtype())) return x;
  return convert(convert(signed_weights(x), DType::f32) * node.input_info(input).scale(),
                 DType::f32);
}

/// Float or quantized weights [outputs, inputs], or a diagonal.
class Weights {
 public:
  Weights() = default;
  Weights(const LiteNode& node, int input, bool asymmetric) : asymmetric_(asymmetric) {
    const Expr given = node.input(input);
    require(given.rank() == 1 || given.rank() == 2, "the weights {} are no matrix", given.type());
    if (given.rank() == 1) {
      values_ = real_input(node, input);
    } else if (is_float(given.dtype())) {
      values_ = transpose(given, {1, 0});
    } else {
      values_ = signed_weights(given);
      scales_ = {static_cast<float>(node.input_info(input).scale())};
    }
  }

  Weights inside(Subgraph& inner) const {
    Weights twin = *this;
    twin.values_ = inner.use(values_);
    return twin;
  }

  /// `addend` may be empty.
  Expr apply(Expr x, Expr addend) const {
    if (scales_.empty() && values_.rank() == 2) return matmul(x, values_, addend);
    const Expr y = scales_.empty()
                       ? x * values_
                       : hybrid_dense(convert(x, DType::f32), values_, scales_, asymmetric_);
    return addend ? y + addend : y;
  }

 private:
  Expr values_;
  std::vector<float> scales_;
  bool asymmetric_ = false;
};

/// How an operator lays out its sequences.
enum class Time : uint8_t { one_step, major, minor };

Time time_order(bool is_major) { return is_major ? Time::major : Time::minor; }

/// As [time, batch, features]. An empty one stays empty.
Expr time_first(Expr x, Time time) {
  if (!x) return x;
  const int rank = time == Time::one_step ? 2 : 3;
  require(x.rank() == rank, "the input {} must have {} axes", x.type(), rank);
  if (time == Time::one_step) return unsqueeze(x, {0});
  return time == Time::major ? x : transpose(x, {1, 0, 2});
}

Expr time_restored(Expr y, Time time) {
  return time == Time::one_step ? squeeze(y, {0}) : time_first(y, time);
}

/// Runtimes check only the number of elements of a state.
Expr state_for(const LiteNode& node, int input, Expr sequence, Expr units) {
  return reshape(node.input(input), {size_of(sequence, 1), units});
}

/// Gives `recur`'s results the layouts of the node's tensors.
Exprs in_node_layout(const LiteNode& node, Exprs results, Time time, int first_state) {
  results[0] = time_restored(results[0], time);
  for (int i = 1; i < std::ssize(results); ++i) {
    results[i] = reshape(results[i], {shape_of(node.input(first_state + i - 1))});
  }
  return results;
}

Exprs real_lstm(const LiteNode& node, LstmLayer layer) {
  const LstmOperands& at = layer.at;
  const auto weights = [&](int input) { return Weights(node, input, layer.asymmetric); };
  const int first = node.has_input(at.weights(kInputGate)) ? kInputGate : kForgetGate;
  std::array<Weights, kGates> recurrent;
  std::array<Expr, kGates> peepholes;
  for (int gate = first; gate < kGates; ++gate) {
    // With a layer norm, the bias comes after it.
    const Expr bias = node.has_input(at.norm(gate)) ? Expr() : node.input(at.bias(gate));
    Expr share = weights(at.weights(gate)).apply(layer.x, bias);
    if (layer.auxiliary) share = weights(at.first_auxiliary + gate).apply(layer.auxiliary, share);
    layer.recurrence.sequences.push_back(share);
    recurrent[gate] = weights(at.recurrent(gate));
    peepholes[gate] = real_input(node, at.peephole(gate));
  }
  const bool projects = node.has_input(at.projection());
  const Weights projection = projects ? weights(at.projection()) : Weights();

  return recur(layer.recurrence, [&](Subgraph& inner, const Exprs& shares, const Exprs& state) {
    const auto operand = [&](int input) { return inner.use(node.optional_input(input)); };
    const auto squash = [&](Expr x) { return node.activate(x); };
    const auto gate = [&](int index) -> LstmGate {
      if (index < first) return {};
      const auto open = [&, index](Expr sum) {
        if (const Expr gain = operand(at.norm(index))) {
          sum = affine(normalize(sum, {1}, kGateNormEpsilon), gain, operand(at.bias(index)));
        }
        return index == kCellGate ? squash(sum) : sigmoid_of(sum);
      };
      return {recurrent[index].inside(inner).apply(state[0], shares[index - first]), open,
              inner.use(peepholes[index])};
    };
    Exprs next = lstm_cell({gate(kInputGate), gate(kForgetGate), gate(kCellGate), gate(kOutputGate),
                            squash, [&](Expr memory) { return clipped(memory, layer.cell_clip); }},
                           state[1]);
    if (projects) {
      next[0] = clipped(projection.inside(inner).apply(next[0], operand(at.projection_bias())),
                        layer.projection_clip);
    }
    return next;
  });
}

/// `layer` comes with the node's own sequences, and without its state.
Exprs run_lstm(const LiteNode& node, LstmLayer layer, Time time) {
  const LstmOperands& at = layer.at;
  layer.x = time_first(layer.x, time);
  layer.auxiliary = time_first(layer.auxiliary, time);
  layer.recurrence.state = {
      state_for(node, at.output_state, layer.x, size_of(node.input(at.recurrent(kOutputGate)), -1)),
      state_for(node, at.output_state + 1, layer.x,
                size_of(node.input(at.weights(kOutputGate)), 0))};
  const auto cell = is_float(layer.x.dtype()) ? real_lstm : integer_lstm;
  return in_node_layout(node, cell(node, layer), time, at.output_state);
}

/// One product gives all gates, in the order input, cell, forget, output.
Exprs real_basic_lstm(const LiteNode& node) {
  const Expr joined = concat({node.input(0), node.input(1)}, 1);
  const Expr sums = dense(joined, node.input(2), node.input(3));
  const Expr gates = split_axis(sums, 1, {4.0, size_of(node.input(1), 1)});
  const auto gate = [&](int index) {
    return LstmGate{pick(gates, 1, index), index == 1 ? tanh_of : sigmoid_of};
  };
  const Exprs next = lstm_cell({gate(0), gate(2), gate(1), gate(3), tanh_of}, node.input(4));
  return {next[0], next[1], joined, sums};
}

void require_outputs(const LiteNode& node, int count) {
  require(node.output_count() == count, "it has {} outputs, not {}", node.output_count(), count);
}

Exprs lstm(LiteNode& node) {
  using namespace lstm_options;
  if (node.option(kKernelType) != 0) {
    require(node.input_count() == 5, "the basic kernel takes 5 inputs, not {}", node.input_count());
    require_outputs(node, 4);
    const Exprs y =
        is_float(node.input(0).dtype()) ? real_basic_lstm(node) : integer_basic_lstm(node);
    return {y[0], y[1], y[2], y[3], y[0], y[1]};
  }
  require_outputs(node, 1);
  return run_lstm(node,
                  {LstmOperands(), node.option(kCellClip), node.option(kProjClip),
                   node.option(kAsymmetricQuantizeInputs), node.input(0)},
                  node.input(0).rank() == 3 ? Time::major : Time::one_step);
}

Exprs sequence_lstm(LiteNode& node) {
  using namespace unidirectional_sequence_lstm_options;
  require_outputs(node, 1);
  return run_lstm(node,
                  {LstmOperands(), node.option(kCellClip), node.option(kProjClip),
                   node.option(kAsymmetricQuantizeInputs), node.input(0)},
                  time_order(node.option(kTimeMajor)));
}

/// An auxiliary input without weights of its own is what the backward direction reads.
struct TwoWayInputs {
  Expr forward, backward, auxiliary;
};

TwoWayInputs two_way_inputs(const LiteNode& node, int auxiliary, int its_weights) {
  const Expr x = node.input(0);
  if (node.has_input(its_weights)) return {x, x, node.input(auxiliary)};
  return {x, node.has_input(auxiliary) ? node.input(auxiliary) : x};
}

Exprs both_directions(const LiteNode& node, const Exprs& forward, const Exprs& backward,
                      bool merge) {
  require_outputs(node, merge ? 1 : 2);
  Exprs results{forward[0], backward[0]};
  if (merge) results = {concat(results, 2)};
  for (const Exprs* way : {&forward, &backward}) {
    results.insert(results.end(), way->begin() + 1, way->end());
  }
  return results;
}

Exprs bidirectional_lstm(LiteNode& node) {
  using namespace bidirectional_sequence_lstm_options;
  if (!is_float(node.input(0).dtype())) unsupported("it is not supported on quantized inputs");
  const TwoWayInputs in = two_way_inputs(node, 39, 40 + kForgetGate);
  const auto run = [&](const LstmOperands& at, Expr x, bool is_reversed) {
    return run_lstm(node,
                    {at,
                     node.option(kCellClip),
                     node.option(kProjClip),
                     node.option(kAsymmetricQuantizeInputs),
                     x,
                     in.auxiliary,
                     {.is_reversed = is_reversed}},
                    time_order(node.option(kTimeMajor)));
  };
  const Exprs forward = run({1, 35, kNone, 40}, in.forward, false);
  return both_directions(node, forward, run({18, 37, kNone, 44}, in.backward, true),
                         node.option(kMergeOutputs));
}

struct RnnLayer {
  Expr x;
  Time time = Time::one_step;
  bool asymmetric = false;
  int first = 1;  // the weights, which the recurrent weights, the bias and the state follow
  bool is_reversed = false;
  Expr auxiliary;
  int auxiliary_weights = kNone;
};

Exprs run_rnn(const LiteNode& node, const RnnLayer& layer) {
  const auto weights = [&](int input) { return Weights(node, input, layer.asymmetric); };
  const Expr x = time_first(layer.x, layer.time);
  Expr shares = weights(layer.first).apply(x, node.input(layer.first + 2));
  if (layer.auxiliary) {
    shares =
        weights(layer.auxiliary_weights).apply(time_first(layer.auxiliary, layer.time), shares);
  }
  const Weights recurrent = weights(layer.first + 1);
  const Expr initial = state_for(node, layer.first + 3, x, size_of(shares, 2));
  const Exprs results =
      recur({{shares}, {initial}, layer.is_reversed},
            [&](Subgraph& inner, const Exprs& step, const Exprs& state) -> Exprs {
              return {node.activate(recurrent.inside(inner).apply(state[0], step[0]))};
            });
  return in_node_layout(node, results, layer.time, layer.first + 3);
}

Exprs rnn(LiteNode& node) {
  require_outputs(node, 1);
  return run_rnn(
      node, {node.input(0), Time::one_step, node.option(rnn_options::kAsymmetricQuantizeInputs)});
}

Exprs sequence_rnn(LiteNode& node) {
  using namespace sequence_rnn_options;
  require_outputs(node, 1);
  return run_rnn(node, {node.input(0), time_order(node.option(kTimeMajor)),
                        node.option(kAsymmetricQuantizeInputs)});
}

Exprs bidirectional_rnn(LiteNode& node) {
  using namespace bidirectional_sequence_rnn_options;
  const TwoWayInputs in = two_way_inputs(node, 9, 10);
  const Time time = time_order(node.option(kTimeMajor));
  const bool asymmetric = node.option(kAsymmetricQuantizeInputs);
  const Exprs forward = run_rnn(node, {in.forward, time, asymmetric, 1, false, in.auxiliary, 10});
  const Exprs backward = run_rnn(node, {in.backward, time, asymmetric, 5, true, in.auxiliary, 11});
  return both_directions(node, forward, backward, node.option(kMergeOutputs));
}

/// Each filter remembers its last features, and each unit sums `rank` filters over that time.
Exprs svdf(LiteNode& node) {
  require_outputs(node, 1);
  const Expr x = node.input(0);
  const bool is_real = is_float(x.dtype());
  const int rank = node.option(svdf_options::kRank);
  require(node.has_input(2), "input 2 is missing");
  const Expr in_time = is_real ? real_input(node, 2) : convert(node.input(2), DType::i32);
  require(x.rank() == 2 && in_time.rank() == 2 && rank > 0 && in_time.known_dim(0) % rank == 0,
          "cannot filter {} by {} with a rank of {}", x.type(), in_time.type(), rank);
  const bool asymmetric = node.option(svdf_options::kAsymmetricQuantizeInputs);
  const Expr features =
      is_real ? Weights(node, 1, asymmetric).apply(x, {}) : integer_svdf_features(node);
  const Expr past = reshape(node.input(4), {size_of(x, 0), shape_of(in_time)});
  const Expr memory = concat({slice(past, 2, 1.0, kToTheEnd), unsqueeze(features, {2})}, 2);

  const Expr terms = (is_real ? memory : convert(memory, DType::i32)) * in_time;
  const Expr units = size_of(in_time, 0) / static_cast<double>(rank);
  Expr sums = reduce(Reduction::sum, split_axis(terms, 1, {units, 1.0 * rank}), {2, 3});
  if (node.has_input(3)) sums = sums + node.input(3);
  return {is_real ? node.activate(sums) : integer_svdf_result(node, sums),
          reshape(memory, {shape_of(node.input(4))})};
}

/// Whatever their names in the schema, the first weights multiply the input and the second the
/// state. The result is the last state, which the operator does not keep.
Expr circle_gru(LiteNode& node) {
  constexpr Option<bool> kReturnSequences{251, 1};
  if (node.option(kReturnSequences) || node.activation() != Activation::none) {
    unsupported("no runtime defines return_sequences or a fused activation for it");
  }
  const bool has_biases = node.input_count() != 4;
  const Expr x = time_first(node.input(0), Time::major);
  if (x.known_dim(1) != 1) unsupported("no runtime defines it for {}, only for one item", x.type());
  const Expr recurrent = transpose(node.input(has_biases ? 3 : 2), {1, 0});
  const Expr recurrent_bias = has_biases ? node.optional_input(4) : Expr();
  const Expr units = size_of(recurrent, 0);
  const auto of_gates = [&](Expr all) { return slice(all, -1, 0.0, units * 2.0); };
  const auto of_candidate = [&](Expr all) { return slice(all, -1, units * 2.0, kToTheEnd); };
  const Expr shares = dense(x, node.input(1), has_biases ? node.optional_input(2) : Expr());
  const Expr gates =
      recurrent_bias ? of_gates(shares) + of_gates(recurrent_bias) : of_gates(shares);
  const Exprs constants{of_gates(recurrent), of_candidate(recurrent),
                        recurrent_bias ? of_candidate(recurrent_bias) : Expr()};
  const Expr initial = state_for(node, has_biases ? 5 : 3, x, units);
  const Exprs results =
      recur({{gates, of_candidate(shares)}, {initial}},
            [&](Subgraph& inner, const Exprs& step, const Exprs& state) -> Exprs {
              const Exprs own = inner.use(constants);
              return {gru_cell(
                  {step[0], step[1], own[0], own[1], own[2], sigmoid_of, tanh_of, true}, state[0])};
            });
  // Files differ in how many axes of size 1 they put in front.
  const Dims& declared = node.output_info().saved_dims;
  return declared.size() == 3 ? unsqueeze(results[1], {0}) : results[1];
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add("LSTM", lstm, Serves::quantized);
  rules.add("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm, Serves::quantized);
  rules.add("BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm, Serves::quantized);
  rules.add("RNN", rnn, Serves::quantized);
  rules.add("UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn, Serves::quantized);
  rules.add("BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn, Serves::quantized);
  rules.add("SVDF", svdf, Serves::quantized);
  rules.add("GRU", circle_gru);
}

}  // namespace assay::tflite
