#include "harness/verify/plan.h"

#include <algorithm>
#include <set>

namespace assay {

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  std::set<int> listed(first.begin(), first.end());
  for (const int tensor : second) {
    if (listed.insert(tensor).second) first.push_back(tensor);
  }
  return first;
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
