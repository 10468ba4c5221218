// Constants, operators that pass tensors on, and those that run functions.
#include "lower/control.h"

#include <algorithm>

#include "loader/graphdef/rules.h"
#include "loader/graphdef/scope.h"

namespace assay::graphdef {
namespace {

/// A scalar holds unless it is zero or empty, and any other tensor if it has elements.
Expr as_condition(Expr x) {
  const bool may_be_scalar = may_equal(x.shape(), Dims());
  if (x.dtype() == DType::boolean && may_be_scalar) return x;
  if (x.dtype() == DType::unknown) return x;
  if (x.rank() > 0) return reduce(Reduction::product, shape_of(x), {0}) > 0.0;
  return not_equal(x, x.builder().constant(Tensor::zeros(x.dtype(), {})));
}

BranchBody branch_of(const BodyPtr& body, const Exprs& arguments) {
  return [body, arguments](Subgraph& inner) {
    return lower_body(*body, inner.builder(), inner.use(arguments));
  };
}

Exprs if_rule(TfNode& node) {
  node.ignore({"output_shapes"});
  return choose(as_condition(node.input(0)), branch_of(node.bodies().at(0), node.inputs(1)),
                branch_of(node.bodies().at(1), node.inputs(1)));
}

/// `values` are the index and the arguments. An index that names no branch picks the last.
Exprs choose_among(std::span<const BodyPtr> bodies, int first, int end, const Exprs& values) {
  if (end - first == 1) {
    return lower_body(*bodies[first], values[0].builder(), {values.begin() + 1, values.end()});
  }
  const int middle = (first + end) / 2;
  const auto among = [&](int from, int to) {
    return [&, from, to](Subgraph& inner) {
      return choose_among(bodies, from, to, inner.use(values));
    };
  };
  return choose((values[0] >= 0.0) & (values[0] < middle), among(first, middle),
                among(middle, end));
}

Exprs case_rule(TfNode& node) {
  node.ignore({"output_shapes"});
  node.input(0);
  return choose_among(node.bodies(), 0, static_cast<int>(node.bodies().size()), node.inputs());
}

/// Values that a trip leaves alone are not carried, so that what is known of them stays known.
Exprs while_rule(TfNode& node) {
  node.ignore({"output_shapes", "parallel_iterations"});
  const Body& condition = *node.bodies().at(0);
  const Body& body = *node.bodies().at(1);
  Exprs values = node.inputs();
  require(body.arguments.size() == values.size() && body.results.size() == values.size() &&
              condition.results.size() == 1,
          "its functions do not suit {} values", values.size());
  std::vector<size_t> changing;
  for (size_t i = 0; i < values.size(); ++i) {
    if (body.results[i] != body.arguments[i]) changing.push_back(i);
  }
  const auto carried_of = [&](const Exprs& all) {
    Exprs carried;
    for (const size_t i : changing) carried.push_back(all[i]);
    return carried;
  };
  const auto holds = [&](Builder& builder, const Exprs& all) {
    return as_condition(lower_body(condition, builder, all)[0]);
  };
  const auto trip = [&](Subgraph& inner, Expr, const Exprs& carried) {
    Exprs all = values;
    for (const size_t i : changing) all[i] = {};
    all = inner.use(all);
    for (size_t k = 0; k < changing.size(); ++k) all[changing[k]] = carried[k];
    all = lower_body(body, inner.builder(), all);
    return Trip{.carried = carried_of(all), .go_on = holds(inner.builder(), all)};
  };
  const Exprs last = loop(integers(node.builder(), {INT64_MAX}), carried_of(values), trip,
                          holds(node.builder(), values));
  for (size_t k = 0; k < changing.size(); ++k) values[changing[k]] = last[k];
  return values;
}

Exprs call_rule(TfNode& node) {
  node.ignore({"config", "config_proto", "executor_type"});
  return lower_body(*node.bodies().at(0), node.builder(), node.inputs());
}

Expr passed_on(TfNode& node) {
  node.ignore({"message", "shape", "first_n", "summarize"});
  return node.input(0);
}

}  // namespace

void add_control_rules(Rules& rules) {
  const auto add = [&](std::string_view ops, const TfRule& rule) {
    rules.add(ops, rule, Serves::anything);
  };
  rules.add("Const", [](TfNode& node) { return node.builder().constant(node.tensor("value")); });
  // The Merge that comes here has one live input: see body.h for the others.
  add("CheckNumerics DeepCopy EnsureShape GuaranteeConst Identity Merge PlaceholderWithDefault "
      "PreventGradient Print Snapshot StopGradient",
      passed_on);
  add("IdentityN", [](TfNode& node) { return node.inputs(); });
  add("Switch", [](TfNode& node) { return Exprs{node.input(0), node.input(0)}; });
  add("If StatelessIf", if_rule);
  add("Case StatelessCase", case_rule);
  add("While StatelessWhile", while_rule);
  add("PartitionedCall StatefulPartitionedCall", call_rule);
}

}  // namespace assay::graphdef
