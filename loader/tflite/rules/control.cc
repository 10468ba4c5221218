// Operators that run other subgraphs.
#include "lower/control.h"

#include <algorithm>

#include "loader/tflite/fields.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {
namespace {

Exprs if_rule(LiteNode& node) {
  const auto branch = [&](const Option<int32_t>& which) {
    return [&node, index = node.option(which)](Subgraph& inner) {
      return node.lower_subgraph(index, inner.builder(), inner.use(node.inputs(1)));
    };
  };
  return choose(node.input(0), branch(if_options::kThenSubgraphIndex),
                branch(if_options::kElseSubgraphIndex));
}

Exprs while_rule(LiteNode& node) {
  using namespace while_options;
  // The condition may change the state, which ends `values`.
  const auto holds = [&](Builder& builder, Exprs& values) {
    const Exprs results = node.lower_subgraph(node.option(kCondSubgraphIndex), builder, values);
    const auto count = std::ssize(results) - node.state_count();
    require(count == 1, "its condition has {} outputs", count);
    std::copy_backward(results.begin() + 1, results.end(), values.end());
    return results[0];
  };
  const auto trip = [&](Subgraph& inner, Expr, const Exprs& values) {
    Exprs next = node.lower_subgraph(node.option(kBodySubgraphIndex), inner.builder(), values);
    const Expr go_on = holds(inner.builder(), next);
    return Trip{.carried = next, .go_on = go_on};
  };
  Exprs first = node.inputs();
  const Expr begins = holds(node.builder(), first);
  return loop(integers(node.builder(), {INT64_MAX}), first, trip, begins);
}

/// A named operation, with a subgraph that defines it.
Exprs composite(LiteNode& node) {
  const auto body =
      node.info().options.scalar<int32_t>(stable_hlo_composite_field::kDecompositionSubgraphIndex);
  return node.lower_subgraph(body, node.builder(), node.inputs());
}

}  // namespace

void add_control_rules(Rules& rules) {
  rules.add("IF", if_rule, Serves::anything);
  rules.add("WHILE", while_rule, Serves::anything);
  rules.add("STABLEHLO_COMPOSITE", composite, Serves::anything);
}

}  // namespace assay::tflite
