#include "interpreter/interpreter.h"

namespace assay {

Tensors Interpreter::run(const Graph& graph, const Region& region, Tensors inputs) {
  if (inputs.size() != region.inputs.size()) {
    invalid("the graph takes {} inputs, but got {}", region.inputs.size(), inputs.size());
  }
  Tensors slots = std::move(inputs);
  slots.reserve(region.slots);
  for (const ValueId id : region.constants) slots.push_back(graph.values[id].type.value);
  slots.resize(region.slots);

  Tensors operands;
  for (const Region::Step& step : region.steps) {
    for (const int slot : step.inputs) operands.push_back(slots[slot]);
    // An operator that finds itself the only holder of a list can extend it without a copy.
    for (const int slot : step.last_uses) slots[slot] = {};
    try {
      Tensors results = evaluate(graph, step.node, operands);
      for (size_t i = 0; i < step.outputs.size(); ++i) {
        slots[step.outputs[i]] = std::move(results.at(i));
      }
    } catch (Error& error) {
      const int place = graph.nodes[step.node].place;
      if (place != kNone) error.add_place(graph.places[place]);
      throw;
    }
    operands.clear();
    for (const int slot : step.last_uses) slots[slot] = {};
  }

  Tensors outputs;
  outputs.reserve(region.outputs.size());
  for (const int slot : region.outputs) outputs.push_back(slots[slot]);
  return outputs;
}

Tensors Interpreter::evaluate(const Graph& graph, int node, Tensors& operands) {
  const Types out = result_types(graph, graph.nodes[node], operands);
  return graph.nodes[node].op->eval({operands, out, this});
}

Types Interpreter::result_types(const Graph& graph, const Node& node, const Tensors& operands) {
  Types in;
  in.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const Type& expected = graph.values[node.inputs[i]].type;
    require(expected.dtype == DType::unknown || expected.is_list() == operands[i].is_list(),
            "expected {}, but got {}", expected, operands[i]);
    in.push_back(Type::of(operands[i]));
  }
  Types out = node.op->infer(in);
  if (!out.empty() && out[0].dtype == DType::f64 && node.op->traits().arithmetic) {
    out[0].dtype = graph.values[node.outputs[0]].type.dtype;
  }
  return out;
}

}  // namespace assay
