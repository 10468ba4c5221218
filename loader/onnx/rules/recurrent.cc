// RNN, GRU and LSTM.
#include "lower/recurrent.h"

#include <algorithm>
#include <cctype>

#include "loader/onnx/rules.h"
#include "lower/linear.h"

namespace assay::onnx {
namespace {

/// Each activation that has an alpha or a beta takes the next of the node's list, while it lasts.
class ActivationReader {
 public:
  explicit ActivationReader(OnnxNode& node)
      : alphas_(node.reals("activation_alpha", std::vector<double>())),
        betas_(node.reals("activation_beta", std::vector<double>())) {}

  Activation read(const std::string& given) {
    std::string name = given;
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    if (name == "relu") return plain(Function::relu);
    if (name == "tanh") return plain(Function::tanh);
    if (name == "sigmoid") return plain(Function::sigmoid);
    if (name == "softsign") return plain(Function::softsign);
    if (name == "softplus") return plain(Function::softplus);
    if (name == "elu") return plain(Function::elu, take(alphas_, 1));
    if (name == "hardsigmoid") {
      return plain(Function::hard_sigmoid, take(alphas_, 0.2F), take(betas_, 0.5));
    }
    if (name == "leakyrelu") {
      return [a = take(alphas_, 0.01F)](Expr x) { return binary(Operation::prelu, x, a); };
    }
    if (name == "thresholdedrelu") {
      return [a = take(alphas_, 1)](Expr x) { return select(x > a, x, 0.0); };
    }
    if (name == "affine") {
      return [a = take(alphas_, 1), b = take(betas_, 0)](Expr x) { return multiply_add(x, a, b); };
    }
    require(name == "scaledtanh", "there is no activation \"{}\"", given);
    return [a = take(alphas_, 1), b = take(betas_, 1)](Expr x) {
      return scaled(unary(Function::tanh, scaled(x, b)), a);
    };
  }

 private:
  static Activation plain(Function function, double alpha = 1, double beta = 0) {
    return [=](Expr x) { return unary(function, x, alpha, beta); };
  }
  static double take(std::vector<double>& values, double otherwise) {
    if (values.empty()) return otherwise;
    const double first = values[0];
    values.erase(values.begin());
    return first;
  }

  std::vector<double> alphas_;
  std::vector<double> betas_;
};

/// One direction of a recurrent node.
struct RecurrentPass {
  Expr x;                                // [time, batch, features]
  Expr weights;                          // [gates·units, features]
  Expr recurrent_weights;                // [units, gates·units]
  Expr bias, recurrent_bias, peepholes;  // may be empty
  double units = 0;
  std::vector<Activation> activations;
  std::optional<double> clip;
  Recurrence recurrence;

  /// Gates [first, last) of a tensor that has all of them along `axis`.
  Expr gates(Expr all, int axis, int first, int last) const {
    return all ? slice(all, axis, first * units, last * units) : Expr();
  }
  Expr both_biases() const { return bias ? bias + recurrent_bias : Expr(); }
  Activation clipped(int i) const {
    if (!clip) return activations[i];
    return [f = activations[i], limit = *clip](Expr sum) { return f(clamp(sum, -limit, limit)); };
  }
  Exprs run(Exprs sequences, const Cell& cell) const {
    Recurrence whole = recurrence;
    whole.sequences = std::move(sequences);
    return recur(whole, cell);
  }
};

struct RecurrentKind {
  int gates;
  int states;
  std::vector<std::string> activations;
  std::function<Exprs(const RecurrentPass&)> run;
};

enum RecurrentInput : uint8_t { kX, kW, kR, kB, kLengths, kInitialState, kPeepholes = 7 };

/// An optional input, which must have the shape `dims`.
Expr shaped_input(OnnxNode& node, int position, const Dims& dims) {
  const Expr x = node.optional_input(position);
  if (!x) return x;
  require(may_equal(x.shape(), dims), "input {} is {}, but needs the shape {}", position, x.type(),
          Shape(dims));
  require(position == kLengths ? is_integer(x.dtype()) : x.dtype() == node.input(kX).dtype(),
          "input {} cannot be {}", position, x.type());
  // Slices would hide a size that turns out wrong, so the rule waits for those that it expects.
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (dims[axis] != kUnknown) x.known_dim(axis);
  }
  return x;
}

void promise_recurrent_outputs(OnnxNode& node, bool batch_first, Dim directions, Dim units) {
  const Expr x = node.input(kX);
  const bool has_axes = x.shape().has_rank() && x.rank() == 3;
  const Dim time = has_axes ? x.dim(batch_first ? 1 : 0) : kUnknown;
  const Dim batch = has_axes ? x.dim(batch_first ? 0 : 1) : kUnknown;
  node.promise(0, {x.dtype(), batch_first ? Dims{batch, time, directions, units}
                                          : Dims{time, directions, batch, units}});
  for (const int state : {1, 2}) {
    node.promise(state, {x.dtype(), batch_first ? Dims{batch, directions, units}
                                                : Dims{directions, batch, units}});
  }
}

std::vector<Activation> read_activations(OnnxNode& node, const RecurrentKind& kind,
                                         int directions) {
  std::vector<std::string> names;
  for (int i = 0; i < directions; ++i) {
    names.insert(names.end(), kind.activations.begin(), kind.activations.end());
  }
  const size_t needed = names.size();
  names = node.texts("activations", names);
  // RNN's default names both directions, and files repeat it.
  require(names.size() == needed || names.size() == 2 * kind.activations.size(),
          "it needs {} activations, not {}", needed, names.size());
  ActivationReader reader(node);
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(reader.read(name));
  return activations;
}

Exprs recurrent_rule(OnnxNode& node, const RecurrentKind& kind) {
  Builder& builder = node.builder();
  node.ignore({"output_sequence"});
  const bool batch_first = node.flag("layout", false);
  const auto reversals = node.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const auto directions = static_cast<int>(reversals.size());
  Dim units = node.integer("hidden_size", kUnknown);
  require(units > 0 || !node.has("hidden_size"), "the hidden size is {}", units);
  promise_recurrent_outputs(node, batch_first, directions, units);
  if (units == kUnknown) units = node.input(kR).known_dim(-1);

  Expr x = node.input(kX);
  require(x.rank() == 3 && is_float(x.dtype()), "{} is not a batch of sequences", x.type());
  if (batch_first) x = move_axis(x, 1, 0);
  const Dim rows = multiply_dims(units, kind.gates);
  require(node.has_input(kW) && node.has_input(kR), "its weights are missing");
  const Expr weights = shaped_input(node, kW, {directions, rows, x.dim(2)});
  const Expr recurrent_weights = shaped_input(node, kR, {directions, rows, units});
  const Expr biases = shaped_input(node, kB, {directions, multiply_dims(2, rows)});
  const Expr peepholes = shaped_input(node, kPeepholes, {directions, 3 * units});
  Expr lengths = shaped_input(node, kLengths, {x.dim(1)});
  const Expr batch = size_of(x, 1);
  if (lengths) lengths = reshape(lengths, {batch});
  const Expr state_shape =
      sizes(builder, {integers(builder, {directions}), batch, integers(builder, {units})});
  Exprs states;
  for (int i = 0; i < kind.states; ++i) {
    Expr state = shaped_input(
        node, kInitialState + i,
        batch_first ? Dims{x.dim(1), directions, units} : Dims{directions, x.dim(1), units});
    if (state && batch_first) state = move_axis(state, 1, 0);
    states.push_back(state ? reshape(state, {state_shape})
                           : broadcast(literal_like(x, 0), state_shape));
  }
  const std::vector<Activation> activations = read_activations(node, kind, directions);

  std::vector<Exprs> parts(1 + kind.states);
  for (int d = 0; d < directions; ++d) {
    const auto own = [&](Expr both) {
      return !both ? both : directions == 1 ? squeeze(both, {0}) : pick(both, 0, d);
    };
    RecurrentPass pass{x, own(weights), transpose(own(recurrent_weights), {1, 0})};
    pass.units = static_cast<double>(units);
    pass.bias = pass.gates(own(biases), 0, 0, kind.gates);
    pass.recurrent_bias = pass.gates(own(biases), 0, kind.gates, 2 * kind.gates);
    pass.peepholes = own(peepholes);
    pass.activations.assign(activations.begin() + d * std::ssize(kind.activations),
                            activations.end());
    if (node.has("clip")) pass.clip = node.real("clip");
    require(pass.clip.value_or(1) >= 0, "clip is {}", pass.clip.value_or(1));
    pass.recurrence = {.is_reversed = reversals[d], .lengths = lengths};
    for (const Expr& state : states) pass.recurrence.state.push_back(own(state));
    const Exprs results = kind.run(pass);
    parts[0].push_back(unsqueeze(results[0], {1}));
    for (int i = 1; i <= kind.states; ++i) {
      // The last state is the last output, and that of a sequence with no steps is 0.
      const Expr last =
          lengths ? select(unsqueeze(lengths, {1}) > 0.0, results[i], 0.0) : results[i];
      parts[i].push_back(unsqueeze(last, {0}));
    }
  }
  Exprs outputs{move_axis(concat(parts[0], 1), 2, batch_first ? 0 : 2)};
  for (int i = 1; i <= kind.states; ++i) {
    outputs.push_back(move_axis(concat(parts[i], 0), 1, batch_first ? 0 : 1));
  }
  return outputs;
}

Exprs rnn_pass(const RecurrentPass& pass) {
  return pass.run({dense(pass.x, pass.weights, pass.both_biases())},
                  [&](Subgraph& inner, const Exprs& step, const Exprs& state) -> Exprs {
                    const Expr weights = inner.use(pass.recurrent_weights);
                    return {pass.clipped(0)(matmul(state[0], weights, step[0]))};
                  });
}

/// The gates are in the order update, reset, candidate.
Exprs gru_pass(const RecurrentPass& pass, bool resets_after_product) {
  const Expr biases = pass.both_biases();
  const Expr gates = dense(pass.x, pass.gates(pass.weights, 0, 0, 2), pass.gates(biases, 0, 0, 2));
  const Expr candidate = dense(pass.x, pass.gates(pass.weights, 0, 2, 3),
                               pass.gates(resets_after_product ? pass.bias : biases, 0, 2, 3));
  const Expr gate_weights = pass.gates(pass.recurrent_weights, 1, 0, 2);
  const Expr candidate_weights = pass.gates(pass.recurrent_weights, 1, 2, 3);
  const Expr late_bias = resets_after_product ? pass.gates(pass.recurrent_bias, 0, 2, 3) : Expr();
  return pass.run({gates, candidate}, [&](Subgraph& inner, const Exprs& step, const Exprs& state) {
    return Exprs{
        gru_cell({step[0], step[1], inner.use(gate_weights), inner.use(candidate_weights),
                  inner.use(late_bias), pass.clipped(0), pass.clipped(1), resets_after_product},
                 state[0])};
  });
}

/// The gates are in the order input, output, forget, candidate, and so are the three peepholes.
Exprs lstm_pass(const RecurrentPass& pass, bool is_coupled) {
  Exprs peepholes(4);
  for (int i = 0; i < 3; ++i) peepholes[i] = pass.gates(pass.peepholes, 0, i, i + 1);
  const Cell cell = [&](Subgraph& inner, const Exprs& step, const Exprs& state) {
    const Expr sums = matmul(state[0], inner.use(pass.recurrent_weights), step[0]);
    const auto gate = [&](int i, int activation) {
      return LstmGate{pass.gates(sums, 1, i, i + 1), pass.clipped(activation),
                      inner.use(peepholes[i])};
    };
    return lstm_cell({gate(0, 0), is_coupled ? LstmGate() : gate(2, 0), gate(3, 1), gate(1, 0),
                      pass.activations[2]},
                     state[1]);
  };
  return pass.run({dense(pass.x, pass.weights, pass.both_biases())}, cell);
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add("RNN", [](OnnxNode& node) { return recurrent_rule(node, {1, 1, {"Tanh"}, rnn_pass}); });
  rules.add("GRU", [](OnnxNode& node) {
    const bool resets_late = node.flag("linear_before_reset", false);
    const auto run = [=](const RecurrentPass& pass) { return gru_pass(pass, resets_late); };
    return recurrent_rule(node, {3, 1, {"Sigmoid", "Tanh"}, run});
  });
  rules.add("LSTM", [](OnnxNode& node) {
    const bool is_coupled = node.flag("input_forget", false);
    const auto run = [=](const RecurrentPass& pass) { return lstm_pass(pass, is_coupled); };
    return recurrent_rule(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, run});
  });
}

}  // namespace assay::onnx
