#include "loader/graphdef/library.h"

#include <algorithm>

#include "loader/graphdef/signature.h"

namespace assay::graphdef {
namespace {

/// The position among all of a node's tensors at which an output begins.
int64_t first_of_output(const NodeDef& node, std::string_view output, const GraphDef& graph) {
  if (const auto called = graph.functions.find(node.op); called != graph.functions.end()) {
    const Names& names = called->second.result_names;
    return std::ranges::find(names, output) - names.begin();
  }
  const Signature* signature = find_signature(node.op);
  if (signature == nullptr) return 0;  // nothing will be computed from it
  int64_t first = 0;
  for (const Signature::Argument& argument : signature->outputs) {
    if (argument.name == output) return first;
    first += std::ssize(signature->codes(argument, node));
  }
  invalid("node \"{}\" ({}) has no output \"{}\"", node.name, node.op, output);
}

}  // namespace

Names functions_called(const NodeDef& node, const GraphDef& graph) {
  if (graph.functions.contains(node.op)) return {node.op};
  Names called;
  const Signature* signature = find_signature(node.op);
  if (signature == nullptr) return called;
  for (const Signature::Parameter& parameter : signature->parameters) {
    if (!parameter.kind.starts_with("func")) continue;
    const Attribute* given = node.find(parameter.name);
    require(given != nullptr && given->kind == Attribute::kFunction,
            "attribute \"{}\" names no function", parameter.name);
    called.insert(called.end(), given->texts.begin(), given->texts.end());
  }
  return called;
}

FunctionDef with_plain_names(FunctionDef function, const GraphDef& graph) {
  std::unordered_map<std::string, NodePtr> named;
  for (const NodePtr& node : function.nodes) named[node->name] = node;
  const auto rename = [&](std::string& tensor) {
    const Port item = port_of(tensor);
    const size_t colon = item.node.find(':');
    const auto node = named.find(std::string(item.node.substr(0, colon)));
    if (colon == std::string_view::npos || node == named.end()) {
      tensor = tensor_name(item);
      return;
    }
    const int64_t first = first_of_output(*node->second, item.node.substr(colon + 1), graph);
    tensor = tensor_name({node->first, static_cast<int>(first) + item.output});
  };
  for (NodePtr& node : function.nodes) {
    NodeDef renamed = *node;
    std::ranges::for_each(renamed.inputs, rename);
    node = std::make_shared<const NodeDef>(std::move(renamed));
  }
  std::ranges::for_each(function.results, rename);
  return function;
}

}  // namespace assay::graphdef
