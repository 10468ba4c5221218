#include "loader/onnx/rules/gradient.h"

#include <algorithm>
#include <unordered_set>

#include "kernels/elementwise/convert.h"
#include "loader/onnx/rules.h"
#include "loader/onnx/scope.h"
#include "lower/gradient.h"

namespace assay::onnx {
namespace {

constexpr std::string_view kGradient = "ai.onnx.preview.training.Gradient";

/// Empty if it is missing or of another kind, which the rule reports.
template <class T>
T attribute_or_empty(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  const T* value = found == node.attributes.end() ? nullptr : std::get_if<T>(&found->value);
  return value != nullptr ? *value : T();
}

GraphProto differentiated_part(const GraphProto& graph, const NodeProto& gradient) {
  GraphProto body{.outputs = {{attribute_or_empty<std::string>(gradient, "y")}}};
  std::unordered_set<std::string> given;
  for (const std::string_view list : {"xs", "zs"}) {
    for (const std::string& name : attribute_or_empty<std::vector<std::string>>(gradient, list)) {
      body.inputs.push_back({name});
      given.insert(name);
    }
  }
  std::unordered_set<std::string> needed{body.outputs[0].name};
  const auto is_needed = [&](const std::string& name) {
    return needed.contains(name) && !given.contains(name);
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, is_needed)) continue;
    NodeProto part = **node;
    for (const std::string& name : names_read_by(part)) needed.insert(name);
    // What is given must not be overwritten by a node that is here for another output.
    std::ranges::replace_if(
        part.outputs, [&](const std::string& name) { return given.contains(name); }, "");
    body.nodes.push_back(std::make_shared<const NodeProto>(std::move(part)));
  }
  std::ranges::reverse(body.nodes);
  return body;
}

Exprs gradient_rule(OnnxNode& node) {
  Builder& builder = node.builder();
  const size_t count = node.texts("xs").size();
  node.text("y");
  node.ignore({"zs"});
  if (!node.proto().body) unsupported("a gradient inside a subgraph, or of another gradient");
  Exprs inputs = node.inputs();
  require(count <= inputs.size(), "it has {} inputs for {} variables", inputs.size(), count);
  for (size_t i = 0; i < count; ++i) node.promise(static_cast<int>(i), inputs[i].type());
  for (const Exprs& operands : {inputs, node.captured()}) {
    for (const Expr& x : operands) {
      if (!x.shape().is_known()) throw NotYetKnown();
    }
  }
  // Each variable is a value of its own, even where one tensor feeds two.
  for (Expr& x : inputs) x = builder.emit(Convert{x.dtype(), true}, {x});
  const Builder::Mark start = builder.mark();
  const Expr y = node.lower_subgraph(*node.proto().body, builder, inputs, node.captured())[0];
  inputs.resize(count);
  return gradients(y, inputs, start);
}

}  // namespace

void attach_gradient_bodies(GraphProto& graph) {
  std::vector<NodePtr> nodes = graph.nodes;
  for (NodePtr& node : nodes) {
    if (qualified_op(*node) != kGradient) continue;
    NodeProto gradient = *node;
    gradient.body = std::make_shared<const GraphProto>(differentiated_part(graph, gradient));
    add_free_names(*gradient.body, gradient.captured);
    node = std::make_shared<const NodeProto>(std::move(gradient));
  }
  graph.nodes = std::move(nodes);
}

void add_gradient_rules(Rules& rules) { rules.add(std::string(kGradient), gradient_rule); }

}  // namespace assay::onnx
