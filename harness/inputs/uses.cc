#include "harness/inputs/uses.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "harness/inputs/index_bound.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/unary.h"
#include "kernels/host/wav.h"
#include "kernels/indexing/top_k.h"
#include "kernels/movement/shapes.h"

namespace assay {
namespace {

bool needs_positive(const Op& op, size_t position) {
  // A count of zero would leave nothing to check.
  if (op.as<Iota>() != nullptr || (op.as<TopK>() != nullptr && position == 1)) return true;
  if (const auto* unary = op.as<Unary>()) {
    const Function f = unary->function;
    return f == Function::sqrt || f == Function::rsqrt || f == Function::log ||
           f == Function::log1p;
  }
  const auto* binary = op.as<Binary>();
  if (binary == nullptr) return false;
  if (binary->operation == Operation::pow) return position == 0;
  return position == 1 && binary->operation >= Operation::divide &&
         binary->operation <= Operation::floor_remainder;
}

bool is_whole_constant(const Type& type) {
  return type.is_constant() && type.value.size() == 1 &&
         type.value.at(0) == static_cast<double>(type.value.int_at(0));
}

/// Notes what `node` does with its operand at `position`. Says whether its result is still, in
/// effect, the input.
bool note_use(const Graph& graph, const Node& node, size_t position, InputUses& uses) {
  const auto operand = [&](size_t i) -> const Type& { return graph.values[node.inputs[i]].type; };
  const Op& op = *node.op;
  const auto* binary = op.as<Binary>();
  const bool is_whole_power =
      binary != nullptr && binary->operation == Operation::pow && is_whole_constant(operand(1));
  if (needs_positive(op, position) && !is_whole_power) uses.must_be_positive = true;
  if (op.as<DecodeWav>() != nullptr) uses.is_wav = true;

  if (const auto* compare = op.as<Compare>();
      compare != nullptr && compare->relation == Relation::equal) {
    const Type& other = operand(1 - position);
    if (is_whole_constant(other)) uses.compared_with.push_back(other.value.at(0));
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i == position || !operand(i).shape.has_rank()) continue;
    for (const Dim size : operand(i).dims()) {
      if (size > 1 && uses.nearby_sizes.size() < 8) uses.nearby_sizes.push_back(size);
    }
  }
  // A variance has an epsilon added first.
  const bool adds_a_little = binary != nullptr && binary->operation == Operation::add &&
                             operand(1 - position).is_constant() &&
                             operand(1 - position).value.size() == 1 &&
                             std::abs(operand(1 - position).value.at(0)) < 0.5;
  return static_cast<int>(position) < op.traits().moved_operands || op.as<Convert>() != nullptr ||
         adds_a_little;
}

bool is_named_like_a_mask(std::string name) {
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return name.find("mask") != std::string::npos;
}

}  // namespace

std::vector<InputUses> find_input_uses(const Model& model) {
  const Graph& graph = model.graph;
  Consumers consumers(graph.values.size());
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    const ValueIds& operands = graph.nodes[node].inputs;
    for (size_t i = 0; i < operands.size(); ++i) consumers[operands[i]].emplace_back(node, i);
  }
  std::vector<InputUses> all(model.inputs.size());
  for (size_t i = 0; i < all.size(); ++i) {
    all[i].is_mask = is_named_like_a_mask(model.tensors[model.inputs[i]].name);
    all[i].index_bound = index_bound(graph, consumers, graph.inputs[i]);
    std::unordered_set<ValueId> seen;
    for (ValueIds pending{graph.inputs[i]}; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      for (const auto& [index, position] : consumers[value]) {
        const Node& node = graph.nodes[index];
        if (note_use(graph, node, position, all[i]) && seen.insert(node.outputs[0]).second) {
          pending.push_back(node.outputs[0]);
        }
      }
    }
  }
  return all;
}

}  // namespace assay
