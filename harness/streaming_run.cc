#include "harness/streaming_run.h"

#include <algorithm>

namespace assay {

StreamingRun::StreamingRun(const Model& model, const std::vector<int>& wanted)
    : model_(model), tensor_of_(model.graph.values.size(), kNone) {
  ValueIds values;
  for (const int tensor : wanted) {
    const ValueId id = model.tensors[tensor].value;
    values.push_back(id);
    tensor_of_[id] = tensor;
    if (model.graph.values[id].producer == kNone) ready_.push_back(id);
  }
  for (const StateSlot& slot : model.state) {
    slot_of_.emplace(slot.after, slot_of_.size());
    values.push_back(slot.after);
  }
  region_ = slice(model.graph, values, model.graph.inputs);
  release_outputs(region_);
}

void StreamingRun::run_into(int step, Tensors inputs, const Sink& sink) {
  if (step == 0) state_ = initial_state(model_);
  inputs.insert(inputs.end(), state_.begin(), state_.end());
  for (const auto& [id, slot] : slot_of_) {
    const Type& next = model_.graph.values[id].type;
    if (next.is_constant()) state_[slot] = next.value;  // no node may be there to compute it
  }
  for (const ValueId id : ready_) {
    const size_t input = std::ranges::find(region_.inputs, id) - region_.inputs.begin();
    sink(tensor_of_[id],
         input < inputs.size() ? inputs[input] : model_.graph.values[id].type.value);
  }
  sink_ = &sink;
  at_place(model_.path, [&] { run(model_.graph, region_, inputs); });
}

Tensors StreamingRun::evaluate(const Graph& graph, int node, Tensors& operands) {
  Tensors results = Interpreter::evaluate(graph, node, operands);
  for (size_t i = 0; &graph == &model_.graph && i < results.size(); ++i) {
    const ValueId id = graph.nodes[node].outputs[i];
    if (tensor_of_[id] != kNone) (*sink_)(tensor_of_[id], results[i]);
    if (slot_of_.contains(id)) state_[slot_of_.at(id)] = results[i];
  }
  return results;
}

}  // namespace assay
