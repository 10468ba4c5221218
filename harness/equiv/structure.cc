#include "harness/equiv/structure.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "interpreter/interpreter.h"
#include "kernels/control/flow.h"
#include "kernels/control/waiting.h"
#include "kernels/elementwise/convert.h"

namespace assay::structure {
namespace {

/// Values that are computed in the same way, in either model, have the same number.
using Numbers = std::vector<int>;

/// Keeps the operands that each waiting operator first met.
class WatchedRun final : public Interpreter {
 public:
  std::map<const Op*, Types> operands_of;

 private:
  Tensors evaluate(const Graph& graph, int node, Tensors& operands) override {
    const Op& op = *graph.nodes[node].op;
    if (op.as<Waiting>() != nullptr && !operands_of.contains(&op)) {
      Types& types = operands_of[&op];
      for (const Tensor& operand : operands) {
        const bool is_tracked = operand.is_list() || operand.size() <= kMaxTrackedElements;
        types.push_back(is_tracked ? Type::of(operand) : Type::of(operand).without_value());
      }
    }
    return Interpreter::evaluate(graph, node, operands);
  }
};

std::string node_text(const Op& op) {
  const std::string attributes = op.attributes();
  return std::string(op.name()) + (attributes.empty() ? "" : "<" + attributes + ">");
}

class Numbering {
 public:
  WatchedRun run;
  std::string unseen;  // the place of an operator whose graph is not known

  int number_of(const std::string& description) {
    return numbers_.emplace(description, static_cast<int>(numbers_.size())).first->second;
  }

  /// By value; kNone for those that no output needs.
  Numbers of_graph(const Graph& graph, const Numbers& inputs) {
    Numbers numbers(graph.values.size(), kNone);
    for (size_t i = 0; i < inputs.size(); ++i) numbers[graph.inputs[i]] = inputs[i];
    for (const ValueId id : graph.whole.constants) {
      numbers[id] = of_constant(graph.values[id].type.value);
    }
    for (const Region::Step& step : graph.whole.steps) {
      const Node& node = graph.nodes[step.node];
      Numbers operands;
      for (const ValueId id : node.inputs) operands.push_back(numbers[id]);
      const Numbers results = of_node(graph, node, operands);
      for (size_t i = 0; i < node.outputs.size(); ++i) numbers[node.outputs[i]] = results[i];
    }
    return numbers;
  }

 private:
  int of_constant(const Tensor& value) {
    const size_t hash = value.is_list() ? 0 : std::hash<std::string_view>()(value.bytes().view);
    Tensors& alike = constants_[hash];
    const auto is_same = [&](const Tensor& known) { return identical(known, value); };
    const size_t place = std::ranges::find_if(alike, is_same) - alike.begin();
    if (place == alike.size()) alike.push_back(value);
    return number_of(fmt::format("constant {} {}", hash, place));
  }

  Numbers of_outputs(const Graph& graph, const Numbers& inputs) {
    const Numbers all = of_graph(graph, inputs);
    Numbers outputs;
    for (const ValueId id : graph.outputs) outputs.push_back(all[id]);
    return outputs;
  }

  std::string body_text(const Graph* body) {
    if (body == nullptr) return "{}";
    Numbers arguments;
    for (size_t i = 0; i < body->inputs.size(); ++i) {
      arguments.push_back(number_of(fmt::format("argument {}", i)));
    }
    const Numbers outputs = of_outputs(*body, arguments);
    return fmt::format("{{{}}}", fmt::join(outputs, ","));
  }

  /// Null if the run did not show it.
  const Graph* lowered(const Op& op) {
    if (!run.operands_of.contains(&op)) return nullptr;
    try {
      Graph graph = op.as<Waiting>()->lower(run.operands_of.at(&op));
      return kept_.emplace_back(std::make_unique<Graph>(std::move(graph))).get();
    } catch (const NotYetKnown&) {
      return nullptr;
    }
  }

  Numbers of_node(const Graph& graph, const Node& node, const Numbers& operands) {
    const Op& op = *node.op;
    const auto* cast = op.as<Convert>();
    if (cast != nullptr && cast->is_storage &&
        graph.values[node.inputs[0]].type.dtype == graph.values[node.outputs[0]].type.dtype) {
      return operands;
    }
    if (op.as<Waiting>() != nullptr) {
      if (const Graph* inner = lowered(op)) return of_outputs(*inner, operands);
      if (unseen.empty()) unseen = node.place == kNone ? "an operator" : graph.places[node.place];
    }
    std::string text = fmt::format("{}({})", node_text(op), fmt::join(operands, ","));
    if (const auto* branch = op.as<If>()) {
      text += body_text(branch->if_true.graph.get());
      text += body_text(branch->if_false.graph.get());
    }
    if (const auto* loop = op.as<While>()) text += body_text(loop->body.get());
    Numbers results;
    for (const ValueId id : node.outputs) {
      const DType dtype = graph.values[id].type.dtype;
      results.push_back(number_of(fmt::format("{} {} {}", text, results.size(), dtype)));
    }
    return results;
  }

  std::unordered_map<std::string, int> numbers_;
  std::unordered_map<size_t, Tensors> constants_;
  std::vector<std::unique_ptr<Graph>> kept_;
};

struct Numbered {
  const Model& model;
  Numbers numbers;
  Tensors results;
};

Numbered numbered(const Model& model, Tensors inputs, Numbers labels, Numbering& numbering) {
  for (size_t i = 0; i < model.state.size(); ++i) {
    inputs.push_back(model.state[i].initial);
    labels.push_back(numbering.number_of(fmt::format("state {}", i)));
  }
  Tensors results = at_place(model.path, [&] { return numbering.run.run(model.graph, inputs); });
  return {model, numbering.of_graph(model.graph, labels), std::move(results)};
}

/// The first canonical node of `side` that `rival` lacks, or null.
const Node* first_stranger(const Numbered& side, const Numbered& rival) {
  const std::unordered_set<int> known(rival.numbers.begin(), rival.numbers.end());
  for (const Region::Step& step : side.model.graph.whole.steps) {
    const Node& node = side.model.graph.nodes[step.node];
    const auto is_known = [&](ValueId id) { return known.contains(side.numbers[id]); };
    if (!std::ranges::all_of(node.outputs, is_known)) return &node;
  }
  return nullptr;
}

std::string stranger_text(const Numbered& side, const Numbered& rival, const Node& node) {
  const Graph& graph = side.model.graph;
  std::vector<std::string> operands;
  for (const ValueId id : node.inputs) {
    const bool is_new = std::ranges::count(rival.numbers, side.numbers[id]) == 0;
    operands.push_back(to_string(graph.values[id].type) + (is_new ? " that differs" : ""));
  }
  return fmt::format("only {} has {}({}){}", side.model.path, node_text(*node.op),
                     fmt::join(operands, ", "),
                     node.place == kNone ? "" : ", in " + graph.places[node.place]);
}

void describe_difference(const Numbered& ours, const Numbered& theirs, StructureFinding& found) {
  if (const Node* node = first_stranger(ours, theirs)) {
    found.details.push_back(stranger_text(ours, theirs, *node));
    // A source node's results follow the values inside it.
    const std::vector<SourceTensor>& tensors = ours.model.tensors;
    const auto result = std::ranges::find_if(tensors, [&](const SourceTensor& tensor) {
      return tensor.producer != kNone && tensor.value >= node->outputs[0];
    });
    if (result != tensors.end()) found.tensor = static_cast<int>(result - tensors.begin());
  }
  if (const Node* node = first_stranger(theirs, ours)) {
    found.details.push_back(stranger_text(theirs, ours, *node));
  }
}

StructureFinding compare(const Workload& workload, const pairing::Pairing& paired) {
  const Model& model = workload.model;
  const Model& other = paired.other;
  Numbering numbering;
  const auto label = [&](int64_t input, const Type& type) {
    return numbering.number_of(fmt::format("input {} {}", input, type));
  };
  Numbers our_labels;
  Numbers their_labels;
  for (const int input : model.inputs) our_labels.push_back(label(input, model.type_of(input)));
  for (const int input : other.inputs) {
    const auto twin = std::ranges::find(paired.twins, input, &pairing::Twin::tensor);
    their_labels.push_back(label(twin - paired.twins.begin(), other.type_of(input)));
  }
  const Tensors inputs = workload.case_at(0).steps[0];
  const Numbered ours = numbered(model, inputs, our_labels, numbering);
  const Numbered theirs = numbered(other, pairing::their_inputs(model, other, paired.twins, inputs),
                                   their_labels, numbering);

  StructureFinding found{Verdict::wrong, std::ssize(model.graph.whole.steps)};
  if (model.outputs.size() != other.outputs.size() || model.state.size() != other.state.size()) {
    found.details.emplace_back("they do not have as many outputs and states");
    return found;
  }
  for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
    const bool is_state = i >= model.outputs.size();
    const std::string name = is_state ? "the state" : model.tensors[model.outputs[i]].name;
    const int twin = is_state ? kNone : paired.twins[model.outputs[i]].tensor;
    const size_t k = is_state ? i : std::ranges::find(other.outputs, twin) - other.outputs.begin();
    if ((!is_state && k == other.outputs.size()) ||
        ours.numbers[model.graph.outputs[i]] != theirs.numbers[other.graph.outputs[k]]) {
      describe_difference(ours, theirs, found);
      found.details.push_back(fmt::format("so \"{}\" is not computed in the same way", name));
      return found;
    }
    // An operator does not print the tables that it holds.
    if (!identical(ours.results[i], theirs.results[k])) {
      found.details.push_back(
          fmt::format("the operators are alike, but \"{}\" has other bits", name));
      return found;
    }
  }
  found.verdict = numbering.unseen.empty() ? Verdict::agrees : Verdict::inconclusive;
  if (!numbering.unseen.empty()) {
    found.details.push_back("all else is the same, but these inputs do not show the graph of " +
                            numbering.unseen);
  }
  return found;
}

}  // namespace
}  // namespace assay::structure

namespace assay {

StructureFinding compare_structure(const Workload& workload, const pairing::Pairing& paired) {
  return structure::compare(workload, paired);
}

}  // namespace assay
