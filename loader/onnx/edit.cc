#include "loader/onnx/edit.h"

#include <algorithm>
#include <unordered_set>

#include "loader/wire.h"

namespace assay::onnx {
namespace {

using Names = std::unordered_set<std::string>;

enum : uint8_t { kGraphField = 7 };
enum GraphField : uint8_t { kNode = 1, kInput = 11, kOutput = 12, kValueInfo = 13 };

ValueInfo new_value_info(const std::string& name, const Type& type) {
  return {.name = name, .type = type, .encoded = Bytes::of(write_value_info(name, type))};
}

const ValueInfo* find_info(const std::vector<ValueInfo>& list, const std::string& name) {
  const auto found = std::ranges::find(list, name, &ValueInfo::name);
  return found == list.end() ? nullptr : &*found;
}

/// The node with those of its outputs that are now inputs renamed out of the way.
NodePtr without_outputs(const NodePtr& node, const Names& fed) {
  const auto is_fed = [&](const std::string& name) { return fed.contains(name); };
  if (std::ranges::none_of(node->outputs, is_fed)) return node;
  NodeProto copy = *node;
  std::string encoded;
  wire::for_each_field(node->encoded.view, "a node", [&](const wire::Field& field) {
    if (field.number != 2) encoded += field.whole;
  });
  for (std::string& name : copy.outputs) {
    if (is_fed(name)) name += " (before the cut)";
    encoded += wire::field(2, name);
  }
  if (node->encoded.size() > 0) copy.encoded = Bytes::of(std::move(encoded));
  return std::make_shared<const NodeProto>(std::move(copy));
}

void drop_unneeded(GraphProto& graph, const Names& fed) {
  Names needed;
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  std::vector<NodePtr> kept;
  Names computed;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& name) {
      return needed.contains(name) && !fed.contains(name);
    };
    if (std::ranges::none_of((*node)->outputs, is_needed)) continue;
    kept.push_back(without_outputs(*node, fed));
    computed.insert(kept.back()->outputs.begin(), kept.back()->outputs.end());
    for (std::string& name : names_read_by(**node)) needed.insert(std::move(name));
  }
  graph.nodes.assign(kept.rbegin(), kept.rend());
  std::erase_if(graph.initializers, [&](const Initializer& initializer) {
    return !needed.contains(initializer.name) || fed.contains(initializer.name);
  });
  std::erase_if(graph.inputs, [&](const ValueInfo& info) { return !needed.contains(info.name); });
  std::erase_if(graph.value_info,
                [&](const ValueInfo& info) { return !computed.contains(info.name); });
}

Bytes encode_node(const NodeProto& node) {
  if (node.encoded.size() > 0) return node.encoded;
  using wire::field;
  std::string encoded;
  for (const std::string& name : node.inputs) encoded += field(1, name);
  for (const std::string& name : node.outputs) encoded += field(2, name);
  encoded += field(3, node.name) + field(4, node.op) + field(7, node.domain);
  if (!node.overload.empty()) encoded += field(8, node.overload);
  for (const Attribute& attribute : node.attributes)
    encoded += field(5, write_attribute(attribute));
  return Bytes::of(std::move(encoded));
}

std::vector<Bytes> encode_graph(const GraphProto& graph, uint32_t field_number) {
  std::vector<Bytes> pieces = graph.other_fields;
  const auto add = [&](uint32_t number, const Bytes& message) {
    pieces.push_back(Bytes::of(wire::header(number, message.size())));
    pieces.push_back(message);
  };
  for (const NodePtr& node : graph.nodes) add(kNode, encode_node(*node));
  for (const Initializer& initializer : graph.initializers) pieces.push_back(initializer.field);
  for (const ValueInfo& info : graph.inputs) add(kInput, info.encoded);
  for (const ValueInfo& info : graph.outputs) add(kOutput, info.encoded);
  for (const ValueInfo& info : graph.value_info) add(kValueInfo, info.encoded);
  size_t size = 0;
  for (const Bytes& piece : pieces) size += piece.size();
  pieces.insert(pieces.begin(), Bytes::of(wire::header(field_number, size)));
  return pieces;
}

}  // namespace

std::string write_attribute(const Attribute& attribute) {
  enum : uint8_t { kName = 1, kGraphType = 5, kGraph = 6, kType = 20 };
  const std::string name = wire::field(kName, attribute.name);
  const auto* graph = std::get_if<GraphPtr>(&attribute.value);
  // A function's attribute may have had another name in its caller. Readers take the last.
  if (graph == nullptr) return std::string(attribute.encoded) + name;
  std::string encoded = name + wire::field(kType, kGraphType);
  for (const Bytes& piece : encode_graph(**graph, kGraph)) encoded += piece.view;
  return encoded;
}

Names cut(ModelProto& model, const LoadOptions& options) {
  GraphProto& graph = model.graph;
  Names inner;
  for (const Initializer& initializer : graph.initializers) inner.insert(initializer.name);
  for (const NodePtr& node : graph.nodes) inner.insert(node->outputs.begin(), node->outputs.end());
  inner.erase("");

  Names fed;
  for (const auto& [name, type] : options.fed) {
    if (!inner.contains(name) || !fed.insert(name).second) continue;
    if (find_info(graph.inputs, name) == nullptr)
      graph.inputs.push_back(new_value_info(name, type));
  }
  if (fed.empty() && options.outputs.empty()) return {};

  std::vector<ValueInfo> outputs;
  for (const std::string& name : options.outputs) {
    require(inner.contains(name) || find_info(graph.inputs, name) != nullptr,
            "--output: the model has no tensor named \"{}\"", name);
    const ValueInfo* listed = find_info(graph.outputs, name);
    if (find_info(outputs, name) != nullptr) continue;
    outputs.push_back(listed != nullptr ? *listed : new_value_info(name, {}));
  }
  if (!outputs.empty()) graph.outputs = std::move(outputs);
  require(!std::ranges::all_of(graph.outputs,
                               [&](const ValueInfo& info) { return fed.contains(info.name); }),
          "every output is also given as an input, so there is nothing to compute");
  Names dropped;
  for (const ValueInfo& input : graph.inputs) dropped.insert(input.name);
  drop_unneeded(graph, fed);
  for (const ValueInfo& input : graph.inputs) dropped.erase(input.name);
  model.is_edited = true;
  return dropped;
}

Program program_with_taps(const ModelProto& model, const std::vector<std::string>& taps) {
  FileImage file{"model.onnx", {model.file}};
  const auto is_inlined = [&](const std::string& name) {
    return model.inlined_tensors.contains(name);
  };
  if (model.is_edited || std::ranges::any_of(taps, is_inlined)) {
    file.pieces = model.other_fields;
    for (Bytes& piece : encode_graph(model.graph, kGraphField))
      file.pieces.push_back(std::move(piece));
  }
  // A reader merges a second graph field into the first, so taps need only be appended.
  Names listed;
  for (const ValueInfo& output : model.graph.outputs) listed.insert(output.name);
  std::string outputs;
  for (const std::string& name : taps) {
    if (listed.insert(name).second) outputs += wire::field(kOutput, write_value_info(name, {}));
  }
  if (!outputs.empty()) file.pieces.push_back(Bytes::of(wire::field(kGraphField, outputs)));

  while (model.external_files.contains(file.name)) file.name.insert(0, "_");
  Program program{"onnx", {std::move(file)}};
  for (const auto& [name, bytes] : model.external_files) program.files.push_back({name, {bytes}});
  return program;
}

}  // namespace assay::onnx
