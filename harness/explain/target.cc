#include "harness/explain/target.h"

#include <algorithm>
#include <unordered_map>

namespace assay::diagnosis {

int node_named(const Model& model, const std::string& name) {
  auto found = std::ranges::find(model.nodes, name, &SourceNode::name);
  if (found == model.nodes.end()) {
    found = std::ranges::find_if(model.nodes, [&](const SourceNode& node) {
      return name == fmt::format("#{}", node.index) || name == std::to_string(node.index);
    });
  }
  if (found != model.nodes.end()) return static_cast<int>(found - model.nodes.begin());
  const int tensor = model.find_tensor(name);
  require(tensor != kNone && model.tensors[tensor].producer != kNone,
          "{}: no node is called \"{}\"; assay inspect --graph lists them", model.path, name);
  return model.tensors[tensor].producer;
}

Target target_of(const Model& model, const ExplainOptions& options) {
  Target target;
  if (!options.node.empty()) target.node = node_named(model, options.node);
  std::string name = options.at;
  // A name may end in brackets of its own.
  const size_t bracket = name.rfind('[');
  if (model.find_tensor(name) == kNone && bracket != std::string::npos) {
    target.index = name.substr(bracket);
    name.resize(bracket);
  } else if (model.find_tensor(name) == kNone && !name.empty() &&
             name.find_first_not_of("0123456789,- ") == std::string::npos) {
    target.index = std::exchange(name, "");
  }
  if (name.empty()) return target;
  target.tensor = model.find_tensor(name);
  require(target.tensor != kNone,
          "{}: no tensor is called \"{}\"; assay inspect --tensors lists them", model.path, name);
  const int producer = model.tensors[target.tensor].producer;
  require(producer != kNone, "{}: \"{}\" is an input or a weight, which no node computes",
          model.path, name);
  require(target.node == kNone || target.node == producer,
          "{}: \"{}\" is a result of {}, not of node {}", model.path, name,
          to_string(model.nodes[producer]), options.node);
  target.node = producer;
  return target;
}

Evidence tap_evidence(const Model& model, const Findings& findings, const TrialResult& trial,
                      int tensor, Subject& subject) {
  const ValueId wanted = model.tensors[tensor].value;
  std::unordered_map<ValueId, int> tappable;
  for (int i = 0; i < std::ssize(model.tensors); ++i) {
    if (subject.can_tap(i)) tappable.emplace(model.tensors[i].value, i);
  }
  // A tap that the backend leaves out gives way to those above it.
  for (;;) {
    const Region region =
        slice(model.graph, {wanted}, {}, [&](ValueId id) { return tappable.contains(id); });
    std::vector<int> taps;
    for (const ValueId id : region.inputs) {
      if (tappable.contains(id)) taps.push_back(tappable.at(id));
    }
    const size_t operands = taps.size();
    if (subject.can_tap(tensor)) taps.push_back(tensor);
    subject.load(taps);
    Tensors values;
    for (const TrialResult& one : findings.trials) {
      if (one.case_index == trial.case_index && one.step <= trial.step)
        values = subject.run(one.step, one.inputs, taps);
    }
    Evidence evidence{&trial, tensor, {model.graph.inputs, trial.inputs}};
    std::ranges::copy(initial_state(model), std::back_inserter(evidence.known.values));
    if (taps.size() > operands) evidence.got = values.back();
    const size_t before = tappable.size();
    for (size_t i = 0; i < operands; ++i) {
      evidence.known.ids.push_back(model.tensors[taps[i]].value);
      evidence.known.values.push_back(values[i]);
      if (!values[i]) tappable.erase(evidence.known.ids.back());
    }
    if (tappable.size() == before) return evidence;
  }
}

}  // namespace assay::diagnosis
