#include "harness/verify/plan.h"

#include <algorithm>
#include <set>

#include "kernels/elementwise/quantize.h"

namespace assay {

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  std::set<int> listed(first.begin(), first.end());
  for (const int tensor : second) {
    if (listed.insert(tensor).second) first.push_back(tensor);
  }
  return first;
}

std::vector<int> taps_outside_pairs(const Model& model, const TensorPlan& plan) {
  std::set<ValueId> paired;
  for (const Node& node : model.graph.nodes) {
    if (node.op->as<Quantize>() != nullptr) paired.insert(node.outputs[0]);
  }
  for (const Node& node : model.graph.nodes) {
    if (node.op->as<Dequantize>() != nullptr && is_float(node.op->as<Dequantize>()->to)) continue;
    for (const ValueId id : node.inputs) paired.erase(id);
  }
  for (const int tensor : plan.shipped) paired.erase(model.tensors[tensor].value);
  std::vector<int> taps = plan.taps;
  std::erase_if(taps, [&](int tap) { return paired.contains(model.tensors[tap].value); });
  return taps;
}

TensorPlan::TensorPlan(const Model& model, const Subject& subject) {
  const std::vector<bool> needed = needed_nodes(model);
  std::vector<int> operands;
  for (int index = 0; index < std::ssize(model.nodes); ++index) {
    const SourceNode& node = model.nodes[index];
    if (!needed[index]) continue;
    const auto can_tap = [&](int tensor) { return subject.can_tap(tensor); };
    std::ranges::copy_if(node.outputs, std::back_inserter(taps), can_tap);
    if (node.unsupported.empty() && !node.is_random) continue;
    if (std::ranges::none_of(node.outputs, can_tap)) {
      unsupported("{}: node {} cannot be computed ({}), and the backend has no value for it",
                  model.path, to_string(node), node.is_random ? "it is random" : node.unsupported);
    }
    trusted_nodes.push_back(index);
    std::ranges::copy_if(node.outputs, std::back_inserter(trusted), can_tap);
    std::ranges::copy_if(node.inputs, std::back_inserter(operands), can_tap);
  }
  judged = joined(model.outputs, operands);
  shipped = joined(judged, trusted);
}

}  // namespace assay
