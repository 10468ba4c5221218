#include "loader/model_builder.h"

#include <algorithm>

namespace assay {

int ModelBuilder::add_tensor(SourceTensor tensor) {
  const auto id = static_cast<int>(model_.tensors.size());
  require(model_.tensor_named.emplace(tensor.name, id).second, "\"{}\" is defined twice",
          tensor.name);
  model_.tensors.push_back(std::move(tensor));
  return id;
}

int ModelBuilder::add_constant(SourceTensor tensor) {
  tensor.is_constant = true;
  return add_tensor(std::move(tensor));
}

int ModelBuilder::add_input(SourceTensor tensor) {
  return model_.inputs.emplace_back(add_tensor(std::move(tensor)));
}

void ModelBuilder::add_node(SourceNode node, std::vector<SourceTensor> results) {
  const std::vector<Node>& lowered = builder_.graph().nodes;
  node.is_random = std::ranges::any_of(std::span(lowered).subspan(nodes_claimed_),
                                       [](const Node& part) { return part.op->traits().random; });
  nodes_claimed_ = lowered.size();
  const bool is_constant =
      !node.is_random && !node.uses_state && (structure_only_ || node.unsupported.empty()) &&
      std::ranges::all_of(node.inputs, [&](int x) { return model_.tensors[x].is_constant; });
  for (SourceTensor& result : results) {
    result.producer = static_cast<int>(model_.nodes.size());
    result.is_constant = is_constant;
    node.outputs.push_back(add_tensor(std::move(result)));
  }
  model_.nodes.push_back(std::move(node));
}

void ModelBuilder::finish(const std::vector<int>& outputs) {
  require(!outputs.empty(), "the graph has no outputs");
  Exprs values;
  std::vector<bool> is_listed(model_.tensors.size());
  for (const int tensor : outputs) {
    if (is_listed[tensor]) continue;
    is_listed[tensor] = true;
    model_.outputs.push_back(tensor);
    values.emplace_back(builder_, model_.tensors[tensor].value);
  }
  for (const StateSlot& slot : model_.state) values.emplace_back(builder_, slot.after);
  model_.graph = builder_.finish(values);
}

}  // namespace assay
