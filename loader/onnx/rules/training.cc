// Losses and optimizers.
#include "kernels/reduction/normalize.h"
#include "loader/onnx/rules.h"
#include "lower/indexing.h"

namespace assay::onnx {
namespace {

Expr sum_of_all(Expr x) { return reduce(Reduction::sum, x, axis_range(0, x.rank())); }

Expr likelihood_loss(OnnxNode& node, Expr log_probabilities) {
  const auto reduction = node.choice<std::optional<Reduction>>(
      "reduction", {{"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", std::nullopt}});
  if (reduction) node.promise(0, {log_probabilities.dtype(), Dims{}});
  Expr labels = convert(node.input(1), DType::i64);
  Dims one_a_label = log_probabilities.shape().dims();
  require(one_a_label.size() >= 2, "{} has no axis of classes", log_probabilities.type());
  one_a_label.erase(one_a_label.begin() + 1);
  require(may_equal(labels.shape(), one_a_label), "the labels {} do not suit {}", labels.type(),
          log_probabilities.type());

  Expr counts;
  if (node.has("ignore_index")) {
    counts = not_equal(labels, integers(node.builder(), {node.integer("ignore_index")}));
    labels = select(counts, labels, 0.0);
  }
  Expr losses = -squeeze(gather_along(log_probabilities, unsqueeze(labels, {1}), 1), {1});
  Expr weights = literal_like(losses, 1);
  if (node.has_input(2)) {
    require(may_equal(node.input(2).shape(), {log_probabilities.dim(1)}),
            "the weights {} do not suit {}", node.input(2).type(), log_probabilities.type());
    weights = gather(node.input(2), labels);
    losses = losses * weights;
  }
  if (counts) {
    losses = select(counts, losses, 0.0);
    weights = select(counts, weights, 0.0);
  }
  if (!reduction) return losses;
  if (reduction == Reduction::sum) return sum_of_all(losses);
  return sum_of_all(losses) / sum_of_all(broadcast(weights, shape_of(losses)));
}

Exprs cross_entropy_loss(OnnxNode& node) {
  node.promise(1, node.input(0).type());
  const Expr log_probabilities = node.builder().emit(Softmax{{1}, true}, {node.input(0)});
  return {likelihood_loss(node, log_probabilities), log_probabilities};
}

/// One tensor's share of an optimizer's inputs, all of its own type.
struct Update {
  Expr rate;
  Expr steps;  // taken so far
  Expr x;
  Expr gradient;  // with that of the penalty on the norm
  Exprs state;
};

/// The inputs are the rate, the step count, every tensor, every gradient, and then `states` kinds
/// of state. `update` gives the new tensor and its new state, and the outputs go kind by kind too.
Exprs optimize(OnnxNode& node, int states, double penalty,
               const std::function<Exprs(const Update&)>& update) {
  const int count = (node.input_count() - 2) / (2 + states);
  require(count > 0 && node.input_count() == 2 + count * (2 + states),
          "it takes a rate, a count and {} inputs for each tensor", 2 + states);
  Exprs results(static_cast<size_t>(count) * (1 + states));
  for (int i = 0; i < count; ++i) {
    const auto input = [&](int kind) { return node.input(2 + kind * count + i); };
    const Expr x = input(0);
    require(is_float(x.dtype()), "cannot optimize {}", x.type());
    const auto scalar = [&](int k) { return convert(reshape(node.input(k), {}), x.dtype()); };
    Update one{scalar(0), scalar(1), x, multiply_add(x, penalty, input(1))};
    for (int kind = 0; kind < states; ++kind) one.state.push_back(input(2 + kind));
    const Exprs updated = update(one);
    for (int kind = 0; kind <= states; ++kind) results[kind * count + i] = updated[kind];
  }
  return results;
}

Exprs adagrad(OnnxNode& node) {
  const double decay = node.real("decay_factor", 0);
  const double epsilon = node.real("epsilon", 1e-6);
  return optimize(node, 1, node.real("norm_coefficient", 0), [&](const Update& in) -> Exprs {
    const Expr squares = in.state[0] + in.gradient * in.gradient;
    const Expr rate = in.rate / (in.steps * decay + 1);
    return {in.x - rate * in.gradient / (sqrt(squares) + epsilon), squares};
  });
}

Exprs adam(OnnxNode& node) {
  const double alpha = node.real("alpha", 0.9);
  const double beta = node.real("beta", 0.999);
  const double epsilon = node.real("epsilon", 1e-6);
  const double shrink = 1 - node.real("norm_coefficient_post", 0);
  return optimize(node, 2, node.real("norm_coefficient", 0), [&](const Update& in) -> Exprs {
    const Expr mean = alpha * in.state[0] + (1 - alpha) * in.gradient;
    const Expr squares = beta * in.state[1] + (1 - beta) * (in.gradient * in.gradient);
    const Expr correction = sqrt(1 - binary(Operation::pow, beta, in.steps)) /
                            (1 - binary(Operation::pow, alpha, in.steps));
    const Expr rate = select(in.steps > 0.0, in.rate * correction, in.rate);
    return {scaled(in.x - rate * mean / (sqrt(squares) + epsilon), shrink), mean, squares};
  });
}

Exprs momentum(OnnxNode& node) {
  const double alpha = node.real("alpha");
  const double beta = node.real("beta");
  const bool looks_ahead = node.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  return optimize(node, 1, node.real("norm_coefficient"), [&](const Update& in) -> Exprs {
    const Expr gain = select(in.steps > 0.0, literal_like(in.x, beta), 1.0);
    const Expr velocity = alpha * in.state[0] + gain * in.gradient;
    return {in.x - in.rate * (looks_ahead ? in.gradient + alpha * velocity : velocity), velocity};
  });
}

}  // namespace

void add_training_rules(Rules& rules) {
  rules.add("NegativeLogLikelihoodLoss",
            [](OnnxNode& node) { return likelihood_loss(node, node.input(0)); });
  rules.add("SoftmaxCrossEntropyLoss", cross_entropy_loss);
  rules.add("ai.onnx.preview.training.Adagrad", adagrad);
  rules.add("ai.onnx.preview.training.Adam", adam);
  rules.add("ai.onnx.preview.training.Momentum", momentum);
}

}  // namespace assay::onnx
