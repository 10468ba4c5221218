#include "loader/onnx/draft.h"

#include <algorithm>

#include "loader/onnx/edit.h"
#include "loader/onnx/functions.h"
#include "loader/onnx/scope.h"
#include "loader/wire.h"

namespace assay::onnx {
namespace drafting {

using wire::field;
using ModelPtr = std::shared_ptr<const ModelProto>;

/// The origin of a constant that is listed as an input too, which keeps runtimes from folding it.
struct ListedAsInput {};

DraftNode draft_node(const NodePtr& proto) {
  DraftNode node{.op = qualified_op(*proto),
                 .name = proto->name,
                 .inputs = proto->inputs,
                 .outputs = proto->outputs,
                 .captured = proto->captured,
                 .origin = proto};
  for (const Attribute& attribute : proto->attributes) {
    AttributeValue& value = node.attributes[attribute.name];
    if (attribute.name == "sparse_value") continue;  // it was read as a dense tensor
    std::visit(
        [&]<class T>(const T& given) {
          if constexpr (!std::is_same_v<T, GraphPtr> && !std::is_same_v<T, Type>) value = given;
        },
        attribute.value);
  }
  return node;
}

std::string float_field(uint32_t number, double value) {
  std::string text;
  protozero::pbf_writer(text).add_float(number, static_cast<float>(value));
  return text;
}

/// The fields of an AttributeProto that hold its value and its type.
std::string value_fields(const AttributeValue& value) {
  const auto typed = [](int64_t type, const std::string& text) { return text + field(20, type); };
  if (const auto* real = std::get_if<double>(&value)) return typed(1, float_field(2, *real));
  if (const auto* integer = std::get_if<int64_t>(&value)) return typed(2, field(3, *integer));
  if (const auto* text = std::get_if<std::string>(&value)) return typed(3, field(4, *text));
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    return typed(4, field(5, write_tensor("", *tensor)));
  }
  std::string list;
  if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    for (const double real : *reals) list += float_field(7, real);
    return typed(6, list);
  }
  if (const auto* integers = std::get_if<Dims>(&value)) {
    for (const int64_t integer : *integers) list += field(8, integer);
    return typed(7, list);
  }
  for (const std::string& text : std::get<std::vector<std::string>>(value)) list += field(9, text);
  return typed(8, list);
}

/// With the weights of its subgraph inside it, wherever they were.
Attribute self_contained(Attribute attribute) {
  const auto* body = std::get_if<GraphPtr>(&attribute.value);
  if (body == nullptr) return attribute;
  GraphProto graph = **body;
  for (Initializer& one : graph.initializers) {
    one.field = Bytes::of(field(5, write_tensor(one.name, one.tensor)));
  }
  for (NodePtr& node : graph.nodes) {
    NodeProto copy = *node;
    for (Attribute& inner : copy.attributes) {
      inner = self_contained(inner);
      if (std::holds_alternative<GraphPtr>(inner.value)) copy.encoded = {};
    }
    node = std::make_shared<const NodeProto>(std::move(copy));
  }
  attribute.value = std::make_shared<const GraphProto>(std::move(graph));
  return attribute;
}

std::string node_message(const DraftNode& node) {
  const auto* origin = std::any_cast<NodePtr>(&node.origin);
  const size_t dot = node.op.rfind('.');
  std::string message;
  for (const std::string& name : node.inputs) message += field(1, name);
  for (const std::string& name : node.outputs) message += field(2, name);
  if (!node.name.empty()) message += field(3, node.name);
  message += field(4, node.op.substr(dot + 1));
  for (const auto& [name, value] : node.attributes) {
    if (value.index() != 0) {
      message += field(5, field(1, name) + value_fields(value));
      continue;
    }
    require(origin != nullptr, "attribute \"{}\" has no value", name);
    const auto kept = std::ranges::find((*origin)->attributes, name, &Attribute::name);
    message += field(5, write_attribute(self_contained(*kept)));
  }
  if (dot != std::string::npos) message += field(7, node.op.substr(0, dot));
  if (origin == nullptr) return message;
  wire::for_each_field((*origin)->encoded.view, "a node", [&](const wire::Field& other) {
    if (other.number > 5 && other.number != 7) message += other.whole;
  });
  return message;
}

std::string graph_message(const Draft& draft, int64_t ir_version) {
  const auto info = [&](uint32_t number, const std::string& name) {
    const auto found = draft.tensors.find(name);
    const DraftTensor tensor = found == draft.tensors.end() ? DraftTensor() : found->second;
    return field(number, write_value_info(name, tensor.type, tensor.axis_names));
  };
  std::string message;
  for (const DraftNode& node : draft.nodes) message += field(1, node_message(node));
  message += field(2, "main");
  for (const std::string& name : draft.inputs) message += info(11, name);
  for (const std::string& name : draft.outputs) message += info(12, name);
  for (const auto& [name, tensor] : draft.tensors) {
    if (tensor.constant) {
      message += field(5, write_tensor(name, tensor.constant));
      if (ir_version < 4 || tensor.origin.has_value()) message += info(11, name);
    } else if (tensor.type.dtype != DType::unknown && std::ranges::count(draft.inputs, name) == 0 &&
               std::ranges::count(draft.outputs, name) == 0) {
      message += info(13, name);
    }
  }
  return message;
}

/// The oldest that has the opset's element types, so that the most runtimes read the file.
int64_t ir_version_for(const Draft& draft) {
  const int opset = draft.opsets.contains("") ? draft.opsets.at("") : 0;
  const int first_of_next[] = {15, 19, 21, 23, 24, 25};
  return 7 + std::ranges::count_if(first_of_next, [&](int first) { return opset >= first; });
}

}  // namespace drafting

Draft read_draft(const Bytes& file, const std::string& path) {
  const auto model = std::make_shared<ModelProto>(parse_model(file, path));
  inline_functions(*model);
  const GraphProto& graph = model->graph;
  Draft draft{.format = "onnx", .opsets = model->opsets, .origin = drafting::ModelPtr(model)};
  for (const auto* list : {&graph.value_info, &graph.outputs, &graph.inputs}) {
    for (const ValueInfo& info : *list) draft.tensors[info.name] = {info.type, info.axis_names};
  }
  for (const Initializer& one : graph.initializers) draft.set_constant(one.name, one.tensor);
  for (const ValueInfo& input : graph.inputs) {
    DraftTensor& tensor = draft.tensors[input.name];
    if (tensor.constant) tensor.origin = drafting::ListedAsInput();
    if (!tensor.constant) draft.inputs.push_back(input.name);
  }
  for (const ValueInfo& output : graph.outputs) draft.outputs.push_back(output.name);
  for (const NodePtr& node : graph.nodes) draft.nodes.push_back(drafting::draft_node(node));
  draft.drop_unused();
  return draft;
}

Bytes write_draft(const Draft& draft) {
  using wire::field;
  enum : uint8_t { kIrVersion = 1, kGraph = 7, kOpset = 8, kTraining = 20, kFunction = 25 };
  const bool may_call = std::ranges::any_of(draft.nodes, [](const DraftNode& node) {
    const auto* origin = std::any_cast<NodePtr>(&node.origin);
    return origin != nullptr && (*origin)->body;
  });
  int64_t ir_version = drafting::ir_version_for(draft);
  std::string rest;
  if (const auto* origin = std::any_cast<drafting::ModelPtr>(&draft.origin)) {
    for (const Bytes& piece : (*origin)->other_fields) {
      wire::for_each_field(piece.view, "the file", [&](const wire::Field& other) {
        const uint32_t number = other.number;
        if (number == kIrVersion) ir_version = other.integer();
        if (number == kIrVersion || number == kOpset || number == kTraining) return;
        if (number != kFunction || may_call) rest += other.whole;
      });
    }
  }
  std::string file =
      field(kIrVersion, ir_version) + field(kGraph, drafting::graph_message(draft, ir_version));
  for (const auto& [domain, version] : draft.opsets) {
    file += field(kOpset, field(1, domain) + field(2, int64_t{version}));
  }
  return Bytes::of(std::move(file) + rest);
}

}  // namespace assay::onnx
