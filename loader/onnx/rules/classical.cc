// The operators of classical machine learning, in the domain ai.onnx.ml.
#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/host/lookup.h"
#include "kernels/host/tree_ensemble.h"
#include "loader/onnx/rules.h"
#include "lower/linear.h"

namespace assay::onnx {
namespace {

using Reals = std::vector<double>;

Tensor float_vector(const Reals& values) {
  return Tensor::from_doubles(DType::f32, {std::ssize(values)}, values);
}

/// The position of `word` among `words`, which is also its code in later operators.
template <class Enum>
Enum named(std::string_view word, std::initializer_list<std::string_view> words) {
  const auto* found = std::find(words.begin(), words.end(), word);
  require(found != words.end(), "an attribute cannot be \"{}\"", word);
  return static_cast<Enum>(found - words.begin());
}

template <class Enum>
Enum coded(int64_t code, Enum last) {
  require(code >= 0 && code <= static_cast<int64_t>(last), "an attribute cannot be {}", code);
  return static_cast<Enum>(code);
}

enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };

Transform named_transform(OnnxNode& node) {
  return named<Transform>(node.text("post_transform", "NONE"),
                          {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Expr transformed(Expr scores, Transform transform) {
  if (transform == Transform::probit) unsupported("the PROBIT transform is not supported");
  if (transform == Transform::none) return scores;
  if (transform == Transform::logistic) return unary(Function::sigmoid, scores);
  if (transform == Transform::softmax) return softmax(scores, -1);
  return softmax(select(equal(scores, 0.0), -HUGE_VAL, scores), -1);
}

/// Input 0 as float32 rows. A vector is one row.
Expr feature_rows(OnnxNode& node) {
  node.promise(0, {DType::f32, Shape::of_rank(2)});
  const Expr x = node.input(0);
  require(x.rank() == 1 || x.rank() == 2, "{} is not a matrix of features", x.type());
  const Expr reals = is_float(x.dtype()) ? x : convert(x, DType::f32);
  return x.rank() == 1 ? unsqueeze(reals, {0}) : reals;
}

/// LabelEncoder's keys or values, from whichever attribute holds them.
Tensor read_labels(OnnxNode& node, const std::string& role) {
  if (node.has(role + "_floats")) return float_vector(node.reals(role + "_floats"));
  if (node.has(role + "_int64s")) return Tensor::of_sizes(node.integers(role + "_int64s"));
  if (node.has(role + "_strings")) {
    const std::vector<std::string> words = node.texts(role + "_strings");
    return Tensor::from_strings({std::ssize(words)}, words);
  }
  const Tensor labels = node.tensor(role + "_tensor");
  return labels.reshaped({labels.size()});
}

Tensor default_label(OnnxNode& node, DType type) {
  const std::string word = node.text("default_string", "_Unused");
  const int64_t whole = node.integer("default_int64", -1);
  const double real = node.real("default_float", -0.0);
  if (node.has("default_tensor")) {
    const Tensor given = node.tensor("default_tensor");
    require(given.size() == 1 && given.dtype() == type, "the default {} is not one {}", given,
            type);
    return given.reshaped({1});
  }
  if (type == DType::string) return Tensor::from_strings({1}, {word});
  return is_float(type) ? Tensor::from_doubles(type, {1}, {real})
                        : Tensor::from_ints(type, {1}, {whole});
}

Expr label_encoder(OnnxNode& node) {
  Builder& builder = node.builder();
  Tensor keys;
  Tensor values;
  if (node.opset() < 2) {  // between the classes and their positions, in either direction
    keys = read_labels(node, "classes");
    values = Tensor::of_sizes(axis_range(0, static_cast<int>(keys.size())));
    if (node.input(0).dtype() != DType::string) std::swap(keys, values);
  } else {
    keys = read_labels(node, "keys");
    values = read_labels(node, "values");
  }
  require(keys.size() == values.size(), "there are {} keys and {} values", keys.size(),
          values.size());
  node.promise(0, {values.dtype(), node.input(0).shape()});
  const Expr table =
      concat({builder.constant(values), builder.constant(default_label(node, values.dtype()))}, 0);
  return gather(table, builder.emit(Lookup{}, {node.input(0), builder.constant(keys)}));
}

/// A list with one value for each of `count` items. One that may be left out gives zeros.
Dims parallel_list(OnnxNode& node, std::string_view name, size_t count, bool is_optional = false) {
  Dims values = is_optional ? node.integers(name, Dims()) : node.integers(name);
  if (is_optional && values.empty()) values.resize(count);
  require(values.size() == count, "attribute \"{}\" has {} values, not {}", name, values.size(),
          count);
  return values;
}

std::vector<TreeEnsemble::Branch> read_branches(OnnxNode& node, const Reals& thresholds) {
  const Dims features = parallel_list(node, "nodes_featureids", thresholds.size());
  const Dims nan_passes =
      parallel_list(node, "nodes_missing_value_tracks_true", thresholds.size(), true);
  const Dims if_true = parallel_list(node, "nodes_truenodeids", thresholds.size());
  const Dims if_false = parallel_list(node, "nodes_falsenodeids", thresholds.size());
  node.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  std::vector<TreeEnsemble::Branch> branches;
  for (size_t i = 0; i < thresholds.size(); ++i) {
    branches.push_back({features[i],
                        {},
                        thresholds[i],
                        nan_passes[i] != 0,
                        {false, if_true[i]},
                        {false, if_false[i]}});
  }
  return branches;
}

Reals real_tensor(OnnxNode& node, std::string_view name) {
  const Tensor values = node.tensor(name);
  require(is_float(values.dtype()), "attribute \"{}\" must hold floats", name);
  return values.doubles();
}

Expr tree_ensemble(OnnxNode& node) {
  TreeEnsemble op{.branches = read_branches(node, real_tensor(node, "nodes_splits")),
                  .targets = node.integer("n_targets"),
                  .aggregate = coded(node.integer("aggregate_function", 1), TreeAggregate::max)};
  const size_t count = op.branches.size();
  const Dims tests = node.tensor("nodes_modes").ints();
  require(tests.size() == count, "there are {} modes for {} branches", tests.size(), count);
  const Dims true_is_leaf = parallel_list(node, "nodes_trueleafs", count);
  const Dims false_is_leaf = parallel_list(node, "nodes_falseleafs", count);
  const Reals members =
      node.has("membership_values") ? real_tensor(node, "membership_values") : Reals();
  auto next_set = members.begin();
  for (size_t i = 0; i < count; ++i) {
    TreeEnsemble::Branch& branch = op.branches[i];
    branch.test = coded(tests[i], TreeTest::member);
    branch.if_true.is_leaf = true_is_leaf[i] != 0;
    branch.if_false.is_leaf = false_is_leaf[i] != 0;
    if (branch.test != TreeTest::member) continue;
    require(next_set != members.end(), "membership_values has too few sets");
    const auto end = std::find_if(next_set, members.end(), [](double x) { return std::isnan(x); });
    branch.members.assign(next_set, end);
    next_set = end == members.end() ? end : end + 1;
  }
  const Reals weights = real_tensor(node, "leaf_weights");
  const Dims targets = parallel_list(node, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) op.leaves.push_back({{targets[i], weights[i]}});
  for (const int64_t root : node.integers("tree_roots")) op.roots.push_back({false, root});
  return transformed(node.builder().emit(std::move(op), {node.input(0)}),
                     coded(node.integer("post_transform", 0), Transform::probit));
}

Reals reals_or_tensor(OnnxNode& node, const std::string& name) {
  if (node.has(name + "_as_tensor")) return real_tensor(node, name + "_as_tensor");
  return node.reals(name, Reals());
}

/// The older form lists branches and leaves together, each with a tree and a number within it.
void link_numbered_nodes(OnnxNode& node, TreeEnsemble& op) {
  const auto nodes = read_branches(node, reals_or_tensor(node, "nodes_values"));
  const Dims trees = parallel_list(node, "nodes_treeids", nodes.size());
  const Dims numbers = parallel_list(node, "nodes_nodeids", nodes.size());
  const std::vector<std::string> tests = node.texts("nodes_modes");
  require(tests.size() == nodes.size(), "there are {} modes for {} nodes", tests.size(),
          nodes.size());
  std::map<std::pair<int64_t, int64_t>, TreeEnsemble::Link> links;
  int64_t branches = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const bool is_leaf = tests[i] == "LEAF";
    const TreeEnsemble::Link link{is_leaf, is_leaf ? std::ssize(op.leaves) : branches++};
    if (is_leaf) op.leaves.emplace_back();
    if (i == 0 || trees[i] != trees[i - 1]) op.roots.push_back(link);
    links[{trees[i], numbers[i]}] = link;
  }
  const auto link_to = [&](int64_t tree, int64_t number) {
    require(links.contains({tree, number}), "tree {} has no node {}", tree, number);
    return links.at({tree, number});
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (tests[i] == "LEAF") continue;
    TreeEnsemble::Branch& branch = op.branches.emplace_back(nodes[i]);
    branch.test = named<TreeTest>(tests[i], {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT",
                                             "BRANCH_EQ", "BRANCH_NEQ"});
    branch.if_true = link_to(trees[i], branch.if_true.index);
    branch.if_false = link_to(trees[i], branch.if_false.index);
  }
  const Reals weights = reals_or_tensor(node, "target_weights");
  const Dims vote_trees = parallel_list(node, "target_treeids", weights.size());
  const Dims vote_nodes = parallel_list(node, "target_nodeids", weights.size());
  const Dims targets = parallel_list(node, "target_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const TreeEnsemble::Link link = link_to(vote_trees[i], vote_nodes[i]);
    if (link.is_leaf) op.leaves[link.index].push_back({targets[i], weights[i]});
  }
}

Expr tree_ensemble_regressor(OnnxNode& node) {
  Builder& builder = node.builder();
  TreeEnsemble op{.targets = node.integer("n_targets"),
                  .aggregate = named<TreeAggregate>(node.text("aggregate_function", "SUM"),
                                                    {"AVERAGE", "SUM", "MIN", "MAX"})};
  link_numbered_nodes(node, op);
  const Reals base = reals_or_tensor(node, "base_values");
  require(base.empty() || std::ssize(base) == op.targets, "there are {} base values for {} targets",
          base.size(), op.targets);
  Expr scores = builder.emit(std::move(op), {feature_rows(node)});
  if (!base.empty()) {
    scores = scores + builder.constant(Tensor::from_doubles(DType::f64, {std::ssize(base)}, base),
                                       DType::f32);
  }
  return transformed(builder.declare(scores, DType::f32), named_transform(node));
}

Expr linear_regressor(OnnxNode& node) {
  Builder& builder = node.builder();
  const Expr weights = reshape(builder.constant(float_vector(node.reals("coefficients"))),
                               {integers(builder, {node.integer("targets", 1), -1})});
  const Reals intercepts = node.reals("intercepts", Reals());
  const Expr bias = intercepts.empty() ? Expr() : builder.constant(float_vector(intercepts));
  return transformed(dense(feature_rows(node), weights, bias), named_transform(node));
}

// The usual L1 and L2 norms, which is what runtimes take the operator to mean.
Expr normalizer(OnnxNode& node) {
  enum class Norm : uint8_t { max, l1, l2 };
  const auto norm = named<Norm>(node.text("norm", "MAX"), {"MAX", "L1", "L2"});
  node.promise(0, {DType::f32, node.input(0).shape()});
  const Expr x = convert(node.input(0), DType::f32);
  Expr size = norm == Norm::max
                  ? reduce(Reduction::max, x, {-1}, true)
                  : reduce(Reduction::sum, norm == Norm::l1 ? abs(x) : x * x, {-1}, true);
  if (norm == Norm::l2) size = sqrt(size);
  return x / select(equal(size, 0.0), 1.0, size);
}

}  // namespace

void add_classical_rules(Rules& rules) {
  rules.add("ai.onnx.ml.ArrayFeatureExtractor", [](OnnxNode& node) {
    const Expr x = node.input(0);
    return gather(x.rank() == 1 ? unsqueeze(x, {0}) : x, reshape(node.input(1), {-1.0}), -1);
  });
  rules.add("ai.onnx.ml.Binarizer", [](OnnxNode& node) {
    const Expr x = node.input(0);
    const Expr reals = is_float(x.dtype()) ? x : convert(x, DType::f64);
    return convert(reals > node.real("threshold", 0), x.dtype());
  });
  rules.add("ai.onnx.ml.LabelEncoder", label_encoder);
  rules.add("ai.onnx.ml.LinearRegressor", linear_regressor);
  rules.add("ai.onnx.ml.Normalizer", normalizer);
  rules.add("ai.onnx.ml.Scaler", [](OnnxNode& node) {
    const Expr x = node.input(0);
    node.promise(0, {DType::f32, x.shape()});
    const auto list = [&](std::string_view name) {
      return node.builder().constant(float_vector(node.reals(name)));
    };
    const Expr reals = is_float(x.dtype()) ? x : convert(x, DType::f32);
    return (reals - list("offset")) * list("scale");
  });
  rules.add("ai.onnx.ml.TreeEnsemble", tree_ensemble);
  rules.add("ai.onnx.ml.TreeEnsembleRegressor", tree_ensemble_regressor);
}

}  // namespace assay::onnx
