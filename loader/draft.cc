#include "loader/draft.h"

#include <algorithm>
#include <set>

#include "loader/graphdef/draft.h"
#include "loader/graphdef/load.h"
#include "loader/onnx/draft.h"
#include "loader/onnx/load.h"
#include "loader/tflite/draft.h"
#include "loader/tflite/load.h"

namespace assay {
namespace {

struct DraftFormat {
  Draft (*read)(const Bytes& file, const std::string& path);
  Bytes (*write)(const Draft& draft);
  LoadedModel (*load)(const Bytes& file, const std::string& path, const LoadOptions& options);
};

const std::map<std::string, DraftFormat> kDraftFormats = {
    {"onnx", {onnx::read_draft, onnx::write_draft, onnx::load}},
    {"tflite", {tflite::read_draft, tflite::write_draft, tflite::load}},
    {"circle", {tflite::read_draft, tflite::write_draft, tflite::load}},
    {"graphdef", {nullptr, graphdef::write_draft, graphdef::load_alone}},
};

const DraftFormat& draft_format(const std::string& name) {
  if (has_draft_writer(name)) return kDraftFormats.at(name);
  unsupported("assay writes single ONNX, TFLite, Circle and GraphDef models, but this one is {}",
              name);
}

Bytes in_one_piece(const FileImage& file) {
  if (file.pieces.size() == 1) return file.pieces[0];
  std::string whole;
  for (const Bytes& piece : file.pieces) whole += piece.view;
  return Bytes::of(std::move(whole));
}

}  // namespace

std::vector<std::string> DraftNode::reads() const {
  std::vector<std::string> names = inputs;
  std::erase(names, "");
  names.insert(names.end(), captured.begin(), captured.end());
  return names;
}

void Draft::set_input(const std::string& name, const Type& type) {
  DraftTensor& tensor = tensors[name];
  tensor.type = type.without_value();
  tensor.axis_names.clear();
  tensor.constant = {};
  if (std::ranges::count(inputs, name) == 0) inputs.push_back(name);
}

void Draft::set_constant(const std::string& name, const Tensor& value) {
  DraftTensor& tensor = tensors[name];
  tensor.type = Type::of(value).without_value();
  tensor.axis_names.clear();
  tensor.constant = value;
  std::erase(inputs, name);
}

std::string Draft::detach(const std::string& name) {
  if (format != "graphdef" || name.find(':') == std::string::npos) return name;
  std::string free = name;
  std::ranges::replace(free, ':', '_');
  while (tensors.contains(free) || producer_of(free) != kNone) free += '_';
  for (DraftNode& node : nodes) std::ranges::replace(node.inputs, name, free);
  tensors.erase(name);
  return free;
}

int Draft::producer_of(const std::string& name) const {
  const auto found = std::ranges::find_if(
      nodes, [&](const DraftNode& node) { return std::ranges::count(node.outputs, name) > 0; });
  return found == nodes.end() ? kNone : static_cast<int>(found - nodes.begin());
}

void Draft::drop_unused() {
  std::set<std::string> used(outputs.begin(), outputs.end());
  for (const DraftNode& node : nodes) {
    for (std::string& name : node.reads()) used.insert(std::move(name));
    used.insert(node.outputs.begin(), node.outputs.end());
  }
  std::erase_if(inputs, [&](const std::string& name) { return !used.contains(name); });
  std::erase_if(tensors, [&](const auto& entry) { return !used.contains(entry.first); });
}

bool has_draft_writer(const std::string& format) { return kDraftFormats.contains(format); }

Draft draft_of(const LoadedModel& model) {
  return at_place(model.path, [&] {
    const Program program = model.program({});
    const Bytes file = in_one_piece(program.files[0]);
    if (program.format != "graphdef") return draft_format(program.format).read(file, model.path);
    std::vector<std::string> outputs;  // which the file does not list
    for (const int output : model.outputs) outputs.push_back(model.tensors[output].name);
    return graphdef::read_draft(file, outputs);
  });
}

std::vector<std::string> keep_nodes(Draft& draft, const std::vector<bool>& kept) {
  std::set<std::string> lost;
  std::set<std::string> computed;
  std::set<std::string> still_read;
  std::set<std::string> once_read;
  std::vector<std::string> open;
  std::vector<DraftNode> nodes;
  for (size_t i = 0; i < kept.size(); ++i) {
    DraftNode& node = draft.nodes[i];
    for (const std::string& name : node.reads()) {
      const bool is_new = (kept[i] ? still_read : once_read).insert(name).second;
      if (kept[i] && is_new && lost.contains(name)) open.push_back(name);
    }
    (kept[i] ? computed : lost).insert(node.outputs.begin(), node.outputs.end());
    if (kept[i]) nodes.push_back(std::move(node));
  }
  draft.nodes = std::move(nodes);
  std::erase_if(draft.outputs, [&](const std::string& name) { return !computed.contains(name); });
  for (const DraftNode& node : draft.nodes) {
    for (const std::string& name : node.outputs) {
      const bool is_loose = once_read.contains(name) && !still_read.contains(name);
      if (is_loose && std::ranges::count(draft.outputs, name) == 0) draft.outputs.push_back(name);
    }
  }
  draft.drop_unused();
  return open;
}

void declare_results(Draft& draft) {
  const LoadedModel model = load_draft(draft, "the model");
  for (const DraftNode& node : draft.nodes) {
    for (const std::string& name : node.outputs) {
      const int found = model.find_tensor(name);
      if (found == kNone) continue;
      DraftTensor& tensor = draft.tensors[name];
      const Type inferred = model.type_of(found).without_value();
      const bool is_declared = tensor.type.dtype != DType::unknown;
      if (inferred.dtype == DType::unknown) continue;
      if (is_declared && tensor.type.shape == inferred.shape) continue;
      if (!is_declared && std::ranges::count(draft.outputs, name) == 0) continue;
      tensor.type = inferred;
      tensor.axis_names.clear();
    }
  }
}

Bytes write_draft(const Draft& draft) { return draft_format(draft.format).write(draft); }

LoadedModel load_draft(const Draft& draft, const std::string& name, const LoadOptions& options) {
  return draft_format(draft.format).load(write_draft(draft), name, options);
}

}  // namespace assay
