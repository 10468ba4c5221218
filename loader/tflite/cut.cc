#include "loader/tflite/cut.h"

#include <algorithm>

namespace assay::tflite {
namespace {

const Signature* find_signature(const File& file, const std::string& key) {
  std::string known;
  for (const Signature& one : file.signatures) {
    if (key.empty() ? one.subgraph == 0 : one.key == key) return &one;
    known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", one.key);
  }
  require(key.empty(), "--signature: the model has none named \"{}\"; it has {}", key,
          known.empty() ? "none" : known);
  return nullptr;
}

int tensor_named(const Entry& entry, const std::string& name) {
  const auto& tensors = entry.graph.tensors;
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found != tensors.end()) return static_cast<int>(found - tensors.begin());
  const auto alias = std::ranges::find(entry.aliases, name, &std::pair<std::string, int>::first);
  return alias == entry.aliases.end() ? kNone : alias->second;
}

/// The nodes that write resources have no outputs, and stay if a node that is needed might read
/// one.
bool may_read_resources(const SubgraphInfo& graph, const OperatorInfo& node) {
  return node.op == "IF" || node.op == "WHILE" || std::ranges::any_of(node.inputs, [&](int x) {
           return x != kNone && graph.tensors[x].kind == TensorInfo::Kind::resource;
         });
}

/// Gives which tensors are still read.
std::vector<bool> drop_unneeded(SubgraphInfo& graph, const std::vector<bool>& is_fed) {
  std::vector<bool> needed(is_fed.size());
  std::vector<bool> kept(graph.operators.size());
  for (const int output : graph.outputs) needed[output] = true;
  bool has_resources = false;
  for (int pass = 0; pass < 2; ++pass) {
    for (size_t i = kept.size(); i-- > 0;) {
      const OperatorInfo& node = graph.operators[i];
      kept[i] =
          node.outputs.empty()
              ? has_resources
              : std::ranges::any_of(node.outputs, [&](int x) { return needed[x] && !is_fed[x]; });
      if (!kept[i]) continue;
      has_resources = has_resources || may_read_resources(graph, node);
      for (const int input : node.inputs) {
        if (input != kNone) needed[input] = true;
      }
    }
  }
  std::erase_if(graph.operators, [&](const OperatorInfo& node) { return !kept[node.index]; });
  // A node that is still needed for one output must not overwrite another that is now an input.
  for (OperatorInfo& node : graph.operators) {
    for (int& output : node.outputs) {
      if (!is_fed[output]) continue;
      graph.tensors.push_back(graph.tensors[output]);
      graph.tensors.back().name += " (before the cut)";
      output = static_cast<int>(graph.tensors.size()) - 1;
    }
  }
  return needed;
}

}  // namespace

Entry choose_entry(const File& file, const LoadOptions& options) {
  const Signature* signature = find_signature(file, options.signature);
  const int index = signature == nullptr ? 0 : signature->subgraph;
  Entry entry{file.subgraphs[index], index != 0};
  if (signature != nullptr) entry.aliases = signature->tensors;
  SubgraphInfo& graph = entry.graph;

  for (const auto& [name, shape] : options.input_shapes) {
    if (const int input = tensor_named(entry, name); input != kNone) {
      graph.tensors[input].type.shape = shape;
    }
  }
  std::vector<bool> is_fed(graph.tensors.size());
  bool is_cut = !options.outputs.empty();
  for (const auto& [name, type] : options.fed) {
    const int fed = tensor_named(entry, name);
    if (fed == kNone || std::ranges::count(graph.inputs, fed) > 0) continue;
    TensorInfo& tensor = graph.tensors[fed];
    if (!tensor.type.shape.is_known()) tensor.type.shape = type.shape;
    tensor.data = {};
    graph.inputs.push_back(fed);
    is_cut = is_fed[fed] = true;
  }
  if (!is_cut) return entry;

  if (!options.outputs.empty()) graph.outputs.clear();
  for (const std::string& name : options.outputs) {
    const int output = tensor_named(entry, name);
    require(output != kNone, "--output: the model has no tensor named \"{}\"", name);
    if (std::ranges::count(graph.outputs, output) == 0) graph.outputs.push_back(output);
  }
  require(!std::ranges::all_of(graph.outputs, [&](int output) { return is_fed[output]; }),
          "every output is also given as an input, so there is nothing to compute");
  const std::vector<bool> needed = drop_unneeded(graph, is_fed);
  for (const int input : graph.inputs) {
    if (!needed[input]) entry.cut_away.insert(graph.tensors[input].name);
  }
  for (const auto& [alias, tensor] : entry.aliases) {
    if (entry.cut_away.contains(graph.tensors[tensor].name)) entry.cut_away.insert(alias);
  }
  std::erase_if(graph.inputs, [&](int input) { return !needed[input]; });
  entry.is_edited = true;
  return entry;
}

}  // namespace assay::tflite
