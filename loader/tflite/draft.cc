#include "loader/tflite/draft.h"

#include <algorithm>

#include "loader/tflite/constants.h"
#include "loader/tflite/option_tables.h"

namespace assay::tflite {
namespace {

AttributeValue option_value(const Table& table, const OptionField& field) {
  if (field.dtype == DType::string) return std::string(table.bytes(field.number));
  const size_t width = byte_width(field.dtype);
  const std::string_view bytes =
      field.is_vector ? table.bytes(field.number, width) : table.slot(field.number, width);
  const Tensor numbers = Tensor::over(field.dtype, {static_cast<Dim>(bytes.size() / width)},
                                      Bytes::of(std::string(bytes)));
  if (field.is_vector)
    return is_float(field.dtype) ? AttributeValue(numbers.doubles()) : numbers.ints();
  if (is_float(field.dtype)) return numbers.at(0);
  const int64_t code = numbers.int_at(0);
  if (code >= 0 && code < std::ssize(field.words)) return field.words[code];
  return code;
}

std::map<std::string, AttributeValue> attributes_of(const OperatorInfo& node) {
  std::map<std::string, AttributeValue> attributes;
  const auto table = std::ranges::find(option_tables(), node.options_tag, &OptionTable::tag);
  if (table == option_tables().end()) return attributes;
  for (const OptionField& field : table->fields) {
    if (node.options.slot(field.number, 1).empty()) continue;
    attributes[field.name] = option_value(node.options, field);
  }
  return attributes;
}

}  // namespace

DraftTensor draft_tensor(const TensorInfo& info) {
  const bool is_readable =
      !info.is_variable && info.unsupported.empty() && info.kind == TensorInfo::Kind::plain;
  const bool has_data = is_readable && has_initial_value(info);
  const Tensor constant = has_data ? constant_of(info) : Tensor();
  return {.type = info.type,
          .constant = constant,
          .quantization = info.quantization,
          .origin = TensorOrigin{&info, constant}};
}

Draft draft_subgraph(const FilePtr& file, const SubgraphInfo& graph) {
  Draft draft{.format = file->is_circle ? "circle" : "tflite", .origin = file};
  const auto names = [&](const std::vector<int>& tensors, bool may_be_constant) {
    std::vector<std::string> list;
    for (const int tensor : tensors) {
      list.push_back(tensor == kNone ? "" : graph.tensors[tensor].name);
      if (tensor == kNone || draft.tensors.contains(list.back())) continue;
      DraftTensor& added = draft.tensors[list.back()] = draft_tensor(graph.tensors[tensor]);
      if (!may_be_constant) added.constant = {};
    }
    return list;
  };
  draft.inputs = names(graph.inputs, false);
  for (const OperatorInfo& node : graph.operators) {
    draft.nodes.push_back({.op = node.op,
                           .inputs = names(node.inputs, true),
                           .outputs = names(node.outputs, false),
                           .attributes = attributes_of(node),
                           .version = node.version,
                           .origin = NodeOrigin{&node, &graph}});
  }
  draft.outputs = names(graph.outputs, true);
  return draft;
}

Draft read_draft(const Bytes& file, const std::string&) {
  const auto parsed = std::make_shared<const File>(parse_file(file));
  return draft_subgraph(parsed, parsed->subgraphs[0]);
}

}  // namespace assay::tflite
