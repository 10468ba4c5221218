#include "loader/graphdef/body.h"

#include <algorithm>
#include <functional>

#include "loader/graphdef/library.h"
#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

constexpr int kDeepestNesting = 64;
/// Functions that call others twice could otherwise unfold to any size.
constexpr int64_t kMostUnfoldedSteps = 1 << 20;

struct Cycle : InvalidInput {
  using InvalidInput::InvalidInput;
};

std::string_view name_scope(std::string_view name) {
  return name.substr(0, name.find('/') == std::string_view::npos ? name.size() : name.rfind('/'));
}

/// Walks back from tensors, and lists each step after those that feed it.
class Tracer {
 public:
  Tracer(std::function<StepPtr(const std::string&)> step_for,
         std::function<bool(const std::string&)> is_outside)
      : step_for_(std::move(step_for)), is_outside_(std::move(is_outside)) {}

  void add(const std::string& tensor) {
    for (visit(tensor); !open_.empty();) {
      auto& [step, next] = open_.back();
      if (next < step->inputs.size()) {
        visit(step->inputs[next++]);
        continue;
      }
      is_done_[step.get()] = true;
      steps.push_back(step);
      open_.pop_back();
    }
  }

  BodyPtr body(Names arguments, Names results) const {
    int64_t size = std::ssize(steps);
    for (const StepPtr& step : steps) {
      for (const BodyPtr& inner : step->bodies) size += inner->size;
    }
    if (size > kMostUnfoldedSteps) {
      unsupported("it unfolds to more than the limit of {} nodes", kMostUnfoldedSteps);
    }
    return std::make_shared<const Body>(
        Body{std::move(arguments), steps, std::move(results), size});
  }

  std::vector<StepPtr> steps;
  Names outside;  // the tensors at which it stopped

 private:
  void visit(const std::string& tensor) {
    if (is_outside_(tensor)) {
      if (seen_outside_.insert(tensor).second) outside.push_back(tensor);
      return;
    }
    const StepPtr step = step_for_(tensor);
    const auto [state, is_new] = is_done_.emplace(step.get(), false);
    if (is_new) open_.emplace_back(step, 0);
    if (!is_new && !state->second) throw Cycle(fmt::format("\"{}\" depends on itself", tensor));
  }

  std::function<StepPtr(const std::string&)> step_for_;
  std::function<bool(const std::string&)> is_outside_;
  std::vector<std::pair<StepPtr, size_t>> open_;
  std::unordered_map<const Step*, bool> is_done_;
  NameSet seen_outside_;
};

/// What the graph and its functions share while their bodies are found.
struct Search {
  const GraphDef& graph;
  std::map<std::string, BodyPtr> functions;  // null while it is being found
  int depth = 0;

  BodyPtr function(const std::string& name);
  BodyPtr body(const Dataflow& flow, const Names* arguments, const Names& results);
};

class Structure {
 public:
  /// The Merge nodes of one predicate and name scope make one If, unless `joins_merges` is off.
  Structure(Search& search, const Dataflow& flow, const Names& results, bool joins_merges)
      : search_(search), flow_(flow), outputs_(flow.nodes().size()), steps_(flow.nodes().size()) {
    mark_needed(results);
    std::map<std::string, int> first_of_group;
    for (const NodePtr& node : flow.nodes()) {
      if (outputs_[node->index].empty() || (node->op != "Exit" && node->op != "Merge")) continue;
      std::string key = node->name;
      if (node->op == "Exit") {
        key = flow.origin(switch_before(*node)->inputs[1]);
      } else if (const auto choice = flow.choice_at(*node); choice && joins_merges) {
        key = fmt::format("{} {}", choice->predicate, name_scope(node->name));
      }
      leader_[node->index] = first_of_group.emplace(key, node->index).first->second;
      groups_[leader_[node->index]].push_back(node);
    }
  }

  Tracer tracer(const std::function<bool(const std::string&)>& is_outside = {}) {
    return {[this](const std::string& tensor) { return step_for(tensor); },
            [this, is_outside](const std::string& tensor) {
              return flow_.is_given(tensor) || (is_outside && is_outside(tensor));
            }};
  }

 private:
  void mark_needed(Names pending) {
    while (!pending.empty()) {
      const std::string tensor = std::move(pending.back());
      pending.pop_back();
      if (flow_.is_given(tensor)) continue;
      const NodePtr node = flow_.producer(tensor);
      Names& outputs = outputs_[node->index];
      if (outputs.empty()) std::ranges::copy(needs_of(*node), std::back_inserter(pending));
      const size_t output = port_of(tensor).output;
      outputs.resize(std::max(outputs.size(), output + 1));
      outputs[output] = tensor;
    }
  }

  Names needs_of(const NodeDef& node) const {
    if (node.op == "Switch" && !flow_.is_loop_switch(node)) return {node.inputs[0]};
    if (node.op != "Merge") return node.inputs;
    Names needs = flow_.live_inputs(node);
    if (const auto choice = flow_.choice_at(node)) needs.push_back(choice->predicate);
    return needs;
  }

  NodePtr switch_before(const NodeDef& exit) const {
    NodePtr node = flow_.producer(flow_.origin(exit.inputs[0]));
    require(flow_.is_loop_switch(*node), "the Exit \"{}\" follows no Switch of a loop", exit.name);
    return node;
  }

  StepPtr step_for(const std::string& tensor) {
    const NodePtr node = flow_.producer(tensor);
    const auto leader = leader_.find(node->index);
    if (leader != leader_.end() && tensor != node->name) {
      unsupported("the second output of the {} \"{}\" is not supported", node->op, node->name);
    }
    const int slot = leader == leader_.end() ? node->index : leader->second;
    if (steps_[slot]) return steps_[slot];
    if (++search_.depth > kDeepestNesting) {
      unsupported("control flow and calls nest deeper than the limit of {}", kDeepestNesting);
    }
    steps_[slot] = std::make_shared<const Step>(node->op == "Exit"    ? loop_step(groups_[slot])
                                                : node->op == "Merge" ? merge_step(groups_[slot])
                                                                      : plain_step(node));
    --search_.depth;
    return steps_[slot];
  }

  Step plain_step(const NodePtr& node) {
    require(node->op != "Enter" && node->op != "NextIteration",
            "the {} \"{}\" is used outside its loop", node->op, node->name);
    Step step{node, node->inputs, outputs_[node->index]};
    // The If or While around a Switch has looked at the predicate.
    if (node->op == "Switch") step.inputs.resize(1);
    const int depth = search_.depth;
    try {
      for (const std::string& name : functions_called(*node, search_.graph)) {
        step.bodies.push_back(search_.function(name));
      }
    } catch (const Unsupported& error) {
      step.unsupported = error.what();
      search_.depth = depth;
    } catch (Error& error) {
      error.add_place(fmt::format("node #{} \"{}\" ({})", node->index, node->name, node->op));
      throw;
    }
    return step;
  }

  static Step step_in_place_of(const std::vector<NodePtr>& ends, const char* op) {
    const NodeDef& first = *ends[0];
    Step step{std::make_shared<const NodeDef>(
        NodeDef{first.index, std::string(name_scope(first.name)), op})};
    for (const NodePtr& end : ends) step.outputs.push_back(end->name);
    return step;
  }

  Step merge_step(const std::vector<NodePtr>& merges) {
    const NodeDef& first = *merges[0];
    require(!flow_.is_loop_merge(first), "the Merge \"{}\" is used outside its loop", first.name);
    const Names live = flow_.live_inputs(first);
    if (live.size() == 1) return {merges[0], live, {first.name}};
    const auto choice = flow_.choice_at(first);
    if (!choice) unsupported("the Merge \"{}\" does not join the sides of a Switch", first.name);

    std::vector<std::pair<Tracer, Names>> branches;
    Names captured;
    for (const bool truth : {true, false}) {
      const Dataflow::Condition condition{choice->predicate, truth};
      auto& [branch, results] = branches.emplace_back(
          tracer([this, condition](const std::string& tensor) {
            return std::ranges::count(flow_.place_of(tensor).conditions, condition) == 0;
          }),
          Names());
      for (const NodePtr& merge : merges) {
        const Dataflow::Choice sides = flow_.choice_at(*merge).value_or(*choice);
        branch.add(results.emplace_back(truth ? sides.if_true : sides.if_false));
      }
      std::ranges::copy(branch.outside, std::back_inserter(captured));
    }
    std::ranges::sort(captured);
    captured.erase(std::unique(captured.begin(), captured.end()), captured.end());
    Step step = step_in_place_of(merges, "If");
    step.inputs = captured;
    step.inputs.insert(step.inputs.begin(), choice->predicate);
    for (const auto& [branch, results] : branches) {
      step.bodies.push_back(branch.body(captured, results));
    }
    return step;
  }

  /// The first value of what an Enter or a Merge gives a loop, and its value after a trip.
  std::pair<std::string, std::string> first_and_next(const std::string& variable) const {
    if (flow_.is_given(variable)) return {variable, variable};
    const NodePtr node = flow_.producer(variable);
    if (node->op == "Enter") return {node->inputs[0], variable};
    Names sides = node->inputs;
    if (sides.size() == 2 && !flow_.comes_from(sides[0], "Enter")) std::swap(sides[0], sides[1]);
    require(flow_.is_loop_merge(*node) && sides.size() == 2 && flow_.comes_from(sides[0], "Enter"),
            "\"{}\" is no Merge of an Enter and a NextIteration", variable);
    const std::string next = flow_.producer(sides[1])->inputs[0];
    const std::string source = flow_.origin(next);
    const bool stays = flow_.comes_from(source, "Switch") &&
                       flow_.origin(flow_.producer(source)->inputs[0]) == variable;
    return {flow_.producer(sides[0])->inputs[0], stays ? variable : next};
  }

  Step loop_step(const std::vector<NodePtr>& exits) {
    const auto begins_a_trip = [this](const std::string& tensor) {
      return flow_.comes_from(tensor, "Enter") || flow_.is_loop_merge(*flow_.producer(tensor));
    };
    Tracer condition = tracer(begins_a_trip);
    Tracer trip = tracer(begins_a_trip);
    const std::string goes_on =
        flow_.producer(flow_.origin(switch_before(*exits[0])->inputs[1]))->inputs[0];
    condition.add(goes_on);

    Names variables;
    for (const NodePtr& exit : exits) {
      variables.push_back(flow_.origin(switch_before(*exit)->inputs[0]));
    }
    NameSet listed(variables.begin(), variables.end());
    const auto list = [&](const std::string& variable) {
      if (listed.insert(variable).second) variables.push_back(variable);
    };
    std::ranges::for_each(condition.outside, list);
    Step step = step_in_place_of(exits, "While");
    Names results;
    for (size_t i = 0, seen = 0; i < variables.size(); ++i) {
      const auto [first, next] = first_and_next(variables[i]);
      step.inputs.push_back(first);
      trip.add(results.emplace_back(next));
      for (; seen < trip.outside.size(); ++seen) list(trip.outside[seen]);
    }
    step.bodies = {condition.body(variables, {goes_on}), trip.body(variables, results)};
    return step;
  }

  Search& search_;
  const Dataflow& flow_;
  std::vector<Names> outputs_;  // by node: those that are needed
  std::vector<StepPtr> steps_;  // by node, or by the first node of a group
  std::map<int, int> leader_;
  std::map<int, std::vector<NodePtr>> groups_;
};

BodyPtr Search::body(const Dataflow& flow, const Names* arguments, const Names& results) {
  const auto find = [&](bool joins_merges) {
    Structure structure(*this, flow, results, joins_merges);
    Tracer any_order = structure.tracer();
    for (const std::string& result : results) any_order.add(result);
    std::ranges::sort(any_order.steps, {}, [](const StepPtr& step) { return step->node->index; });
    Tracer in_order = structure.tracer();
    for (const StepPtr& step : any_order.steps) in_order.add(step->outputs.back());
    return in_order.body(arguments != nullptr ? *arguments : any_order.outside, results);
  };
  const int outer_depth = depth;
  try {
    return find(true);
  } catch (const Cycle&) {
    depth = outer_depth;
    return find(false);  // one Merge of a name scope may feed another
  }
}

BodyPtr Search::function(const std::string& name) {
  require(graph.functions.contains(name), "the library has no function \"{}\"", name);
  if (const auto [known, is_new] = functions.emplace(name, nullptr); !is_new) {
    if (!known->second) unsupported("the function \"{}\" calls itself, or is not supported", name);
    return known->second;
  }
  try {
    FunctionDef plain = with_plain_names(graph.functions.at(name), graph);
    const Dataflow flow(plain.nodes, {plain.arguments.begin(), plain.arguments.end()});
    // A loop can then tell which of its values never change.
    for (std::string& result : plain.results) result = flow.origin(result);
    return functions[name] = body(flow, &plain.arguments, plain.results);
  } catch (const InvalidInput& error) {
    invalid("function \"{}\": {}", name, error.what());
  }
}

}  // namespace

Tensor plain_constant(const Step& step) {
  const Attribute* value = step.node->find("value");
  if (step.node->op != "Const" || value == nullptr || value->kind != Attribute::kTensor ||
      step.outputs.size() != 1) {
    return {};
  }
  try {
    return read_tensor(value->messages[0]);
  } catch (const Error&) {
    return {};
  }
}

Body find_body(const GraphDef& graph, const Dataflow& flow, const Names& results) {
  return *Search{graph}.body(flow, nullptr, results);
}

}  // namespace assay::graphdef
