#include "compare/last_convolutions.h"

#include <algorithm>

namespace assay {

std::unordered_set<int> last_convolutions(const Graph& graph, const Region& region) {
  std::unordered_set<int> last;
  std::unordered_set<ValueId> mixed;
  const auto is_mixed = [&](ValueId id) { return mixed.contains(id); };
  for (auto step = region.steps.rbegin(); step != region.steps.rend(); ++step) {
    const Node& node = graph.nodes[step->node];
    const Traits traits = node.op->traits();
    const bool feeds_sum = std::ranges::any_of(node.outputs, is_mixed);
    if (traits.fast_channel_axis >= 0 && !feeds_sum) last.insert(step->node);
    const bool sums = traits.arithmetic && !traits.elementwise && traits.moved_operands == 0;
    if (feeds_sum || sums || traits.step || traits.nested) {
      mixed.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  return last;
}

}  // namespace assay
