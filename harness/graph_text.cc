#include "harness/graph_text.h"

#include <algorithm>
#include <unordered_map>

#include "harness/report.h"

namespace assay {
namespace {

template <class Describe>
std::string comma_separated(const std::vector<int>& items, Describe describe) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text += (i == 0 ? "" : ", ") + describe(items[i]);
  return text;
}

/// A constant of a few elements is shown by value.
std::string constant_text(const Tensor& value) {
  if (value.is_list() || value.size() > 8 || value.rank() > 1 || value.dtype() == DType::string) {
    return to_string(value);
  }
  if (value.rank() == 0) return fmt::format("{:.9g}", value.at(0));
  std::string text;
  for (int64_t i = 0; i < value.size(); ++i) {
    if (i > 0) text += ',';
    text += is_float(value.dtype()) ? fmt::format("{:.9g}", value.at(i))
                                    : std::to_string(value.int_at(i));
  }
  return "[" + text + "]";
}

/// Inside a quoted string, a backslash starts one of Graphviz's escapes and & an entity.
std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped;
}

}  // namespace

std::string source_text(const Model& model) {
  const auto name = [&](int tensor) { return printable(model.tensors[tensor].name); };
  const auto typed = [&](int tensor) {
    return fmt::format("{} {}", name(tensor), model.type_of(tensor));
  };
  std::string text;
  for (const SourceNode& node : model.nodes) {
    text += fmt::format("#{}  {} = {}({}){}\n", node.index, comma_separated(node.outputs, typed),
                        printable(node.op), comma_separated(node.inputs, name),
                        node.name.empty() ? "" : "  // " + printable(node.name));
  }
  return text;
}

std::string canonical_text(const Model& model) {
  const Graph& graph = model.graph;
  std::unordered_map<ValueId, std::string_view> names;
  for (const SourceTensor& tensor : model.tensors) names.emplace(tensor.value, tensor.name);
  const auto name = [&](ValueId id) {
    if (names.contains(id)) return printable(names.at(id));
    const Value& value = graph.values[id];
    const bool is_literal = value.producer == kNone && value.type.is_constant();
    return is_literal ? constant_text(value.type.value) : fmt::format("%{}", id);
  };
  const auto typed = [&](ValueId id) {
    return fmt::format("{} {}", name(id), graph.values[id].type);
  };
  std::string text;
  int place = kNone;
  for (const Node& node : graph.nodes) {
    if (std::exchange(place, node.place) != place) text += printable(graph.places[place]) + "\n";
    const std::string attributes = printable(node.op->attributes());
    text += fmt::format("  {} = {}{}({})\n", comma_separated(node.outputs, typed), node.op->name(),
                        attributes.empty() ? "" : "<" + attributes + ">",
                        comma_separated(node.inputs, name));
  }
  return text;
}

std::string graphviz_text(const Model& model) {
  std::string text = "digraph model {\n  node [shape=box, fontname=Helvetica];\n";
  text += "  edge [fontname=Helvetica, fontsize=9];\n";
  const auto add_edge = [&](int tensor, const std::string& target) {
    const int producer = model.tensors[tensor].producer;
    if (model.tensors[tensor].is_constant) return;
    text += fmt::format("  {}{} -> {} [label=\" {}\"];\n", producer == kNone ? "input" : "node",
                        producer == kNone ? tensor : producer, target, model.type_of(tensor));
  };
  const auto add_end = [&](std::string_view kind, int tensor) {
    text += fmt::format("  {}{} [shape=ellipse, label=\"{}\"];\n", kind, tensor,
                        dot_escaped(model.tensors[tensor].name));
  };
  for (const int input : model.inputs) add_end("input", input);
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    const SourceNode& node = model.nodes[i];
    if (std::ranges::all_of(node.outputs, [&](int id) { return model.tensors[id].is_constant; }))
      continue;
    text +=
        fmt::format("  node{} [label=\"#{} {}\\n{}\"{}];\n", i, node.index, dot_escaped(node.op),
                    dot_escaped(node.name), node.unsupported.empty() ? "" : ", color=red");
    for (const int operand : node.inputs) add_edge(operand, fmt::format("node{}", i));
  }
  for (const int output : model.outputs) {
    add_end("output", output);
    add_edge(output, fmt::format("output{}", output));
  }
  return text + "}\n";
}

}  // namespace assay
