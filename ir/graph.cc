#include "ir/graph.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace assay {
namespace {

void mark_last_uses(Region& region) {
  std::vector<bool> needed(region.slots);
  for (const int slot : region.outputs) needed[slot] = true;
  for (auto step = region.steps.rbegin(); step != region.steps.rend(); ++step) {
    for (const auto* slots : {&step->outputs, &step->inputs}) {
      for (const int slot : *slots) {
        if (!needed[slot]) step->last_uses.push_back(slot);
        needed[slot] = true;
      }
    }
  }
}

}  // namespace

Region slice(const Graph& graph, const ValueIds& outputs, ValueIds inputs,
             const std::function<bool(ValueId)>& given) {
  Region region;
  std::unordered_set<ValueId> seen(inputs.begin(), inputs.end());
  const std::unordered_set<ValueId> wanted(outputs.begin(), outputs.end());
  region.inputs = std::move(inputs);
  std::unordered_set<int> included;
  for (ValueIds pending = outputs; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const Value& value = graph.values[id];
    if (given && given(id) && (value.producer == kNone || !wanted.contains(id))) {
      region.inputs.push_back(id);
    } else if (value.producer == kNone) {
      (value.type.is_constant() ? region.constants : region.inputs).push_back(id);
    } else if (value.type.is_constant() && !is_float(value.type.dtype) && !wanted.contains(id)) {
      region.constants.push_back(id);  // shape arithmetic that the shape rules have already done
    } else if (included.insert(value.producer).second) {
      const ValueIds& operands = graph.nodes[value.producer].inputs;
      pending.insert(pending.end(), operands.begin(), operands.end());
    }
  }

  std::unordered_map<ValueId, int> slot_of;
  for (const ValueId id : region.inputs) slot_of.emplace(id, region.slots++);
  for (const ValueId id : region.constants) slot_of.emplace(id, region.slots++);
  std::vector<int> order(included.begin(), included.end());
  std::sort(order.begin(), order.end());
  for (const int index : order) {
    Region::Step& step = region.steps.emplace_back();
    step.node = index;
    for (const ValueId id : graph.nodes[index].inputs) step.inputs.push_back(slot_of.at(id));
    for (const ValueId id : graph.nodes[index].outputs) {
      // If this result is also given, consumers keep the given one.
      slot_of.emplace(id, region.slots);
      step.outputs.push_back(region.slots++);
    }
  }
  for (const ValueId id : outputs) region.outputs.push_back(slot_of.at(id));
  mark_last_uses(region);
  return region;
}

void release_outputs(Region& region) {
  region.outputs.clear();
  for (Region::Step& step : region.steps) step.last_uses.clear();
  mark_last_uses(region);
}

}  // namespace assay
