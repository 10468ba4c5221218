#include "loader/graphdef/dataflow.h"

#include <algorithm>

#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

/// Of a chain of nodes that only pass a tensor on. A longer one may be a cycle.
constexpr int kMostHops = 64;
constexpr size_t kMostConditions = 256;

}  // namespace

Dataflow::Dataflow(std::vector<NodePtr> nodes, NameSet given)
    : nodes_(std::move(nodes)), given_(std::move(given)) {
  bool has_control_flow = false;
  for (const NodePtr& node : nodes_) {
    require(named_.emplace(node->name, node).second, "two nodes are named \"{}\"", node->name);
    const std::string& op = node->op;
    const bool has_one_input = op == "Enter" || op == "Exit" || op == "NextIteration" ||
                               op == "LoopCond" || op == "Identity";
    require(node->inputs.size() == (op == "Switch" ? 2 : 1) || (!has_one_input && op != "Switch"),
            "node #{} \"{}\" ({}) has {} inputs", node->index, node->name, op, node->inputs.size());
    has_control_flow = has_control_flow || op == "Switch" || op == "Enter";
  }
  if (has_control_flow) find_places();
}

NodePtr Dataflow::find(std::string_view node) const {
  const auto found = named_.find(node);
  return found == named_.end() ? nullptr : found->second;
}

NodePtr Dataflow::producer(const std::string& tensor) const {
  NodePtr node = find(port_of(tensor).node);
  require(node != nullptr, "nothing defines the tensor \"{}\"", tensor);
  return node;
}

bool Dataflow::comes_from(const std::string& tensor, std::string_view op) const {
  const NodePtr node = find(port_of(tensor).node);
  return node && node->op == op && !is_given(tensor);
}

std::string Dataflow::origin(std::string tensor) const {
  for (int hop = 0; hop < kMostHops && comes_from(tensor, "Identity"); ++hop) {
    tensor = producer(tensor)->inputs[0];
  }
  return tensor;
}

std::optional<bool> Dataflow::constant_truth(std::string predicate) const {
  for (int hop = 0; hop < kMostHops && !is_given(predicate); ++hop) {
    const NodePtr node = find(port_of(predicate).node);
    if (!node) break;
    const Attribute* value = node->find("value");
    if (node->op == "Const" && value != nullptr && value->kind == Attribute::kTensor) {
      const Tensor truth = read_tensor(value->messages[0]);
      if (truth.dtype() == DType::boolean && truth.size() == 1) return truth.int_at(0) != 0;
    }
    const bool passes_it_on = node->op == "Identity" || node->op == "PlaceholderWithDefault" ||
                              node->op == "Switch" || node->op == "Enter";
    if (!passes_it_on || node->inputs.empty()) break;
    predicate = node->inputs[0];
  }
  return std::nullopt;
}

bool Dataflow::is_loop_merge(const NodeDef& node) const {
  return node.op == "Merge" && std::ranges::any_of(node.inputs, [&](const std::string& input) {
           return comes_from(input, "NextIteration");
         });
}

bool Dataflow::is_loop_switch(const NodeDef& node) const {
  return node.op == "Switch" && comes_from(origin(node.inputs[1]), "LoopCond");
}

Dataflow::Place Dataflow::place_of(const std::string& tensor) const {
  if (places_.empty()) return {};
  const Port port = port_of(tensor);
  const NodePtr node = find(port.node);
  if (!node) return {};
  Place place = places_[node->index];
  if (node->op != "Switch" || is_loop_switch(*node)) return place;
  const bool truth = port.output == 1;
  if (const std::optional<bool> known = constant_truth(node->inputs[1])) {
    place.is_dead = place.is_dead || *known != truth;
  } else {
    place.conditions.push_back({origin(node->inputs[1]), truth});
  }
  return place;
}

Names Dataflow::live_inputs(const NodeDef& merge) const {
  Names live = merge.inputs;
  std::erase_if(live, [&](const std::string& input) { return place_of(input).is_dead; });
  return live;
}

std::optional<Dataflow::Choice> Dataflow::choice_at(const NodeDef& merge) const {
  const Names live = live_inputs(merge);
  if (live.size() != 2) return std::nullopt;
  const Place second = place_of(live[1]);
  for (const auto& [predicate, truth] : place_of(live[0]).conditions) {
    if (std::ranges::count(second.conditions, Condition{predicate, !truth}) == 0) continue;
    return Choice{predicate, live[truth ? 0 : 1], live[truth ? 1 : 0]};
  }
  return std::nullopt;
}

Dataflow::Place Dataflow::place_from_inputs(const NodeDef& node) const {
  if (node.op == "Merge") {
    Names live = live_inputs(node);
    std::erase_if(live, [&](const std::string& x) { return comes_from(x, "NextIteration"); });
    if (live.empty()) return {.is_dead = true};
    Place common = place_of(live[0]);
    for (const std::string& input : live) {
      const Place other = place_of(input);
      std::erase_if(common.conditions, [&](const Condition& condition) {
        return std::ranges::count(other.conditions, condition) == 0;
      });
    }
    return common;
  }
  Place place;
  const auto follow = [&](const Place& input) {
    place.is_dead = place.is_dead || input.is_dead;
    place.loops = std::max(place.loops, input.loops);
    for (const Condition& one : input.conditions) {
      if (std::ranges::count(place.conditions, one) == 0) place.conditions.push_back(one);
    }
  };
  for (const std::string& input : node.inputs) follow(place_of(input));
  for (const std::string& control : node.controls) {
    if (const NodePtr before = find(control)) follow(places_[before->index]);
  }
  if (place.conditions.size() > kMostConditions) {
    unsupported("node \"{}\" lies in more than {} conditionals", node.name, kMostConditions);
  }
  place.loops += node.op == "Enter" ? 1 : node.op == "Exit" ? -1 : 0;
  return place;
}

void Dataflow::find_places() {
  places_.resize(nodes_.size());
  std::vector<std::vector<int>> followers(nodes_.size());
  std::vector<int> awaited(nodes_.size());
  std::vector<int> ready;
  for (const NodePtr& node : nodes_) {
    for (const Names* edges : {&node->inputs, &node->controls}) {
      for (const std::string& edge : *edges) {
        const NodePtr before = find(port_of(edge).node);
        if (!before || before->op == "NextIteration") continue;
        followers[before->index].push_back(node->index);
        ++awaited[node->index];
      }
    }
    if (awaited[node->index] == 0) ready.push_back(node->index);
  }
  for (size_t i = 0; i < ready.size(); ++i) {
    places_[ready[i]] = place_from_inputs(*nodes_[ready[i]]);
    for (const int follower : followers[ready[i]]) {
      if (--awaited[follower] == 0) ready.push_back(follower);
    }
  }
}

}  // namespace assay::graphdef
