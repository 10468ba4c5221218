#include "loader/tflite/state.h"

#include <algorithm>
#include <set>

#include "loader/tflite/constants.h"
#include "loader/tflite/fields.h"
#include "loader/tflite/node.h"

namespace assay::tflite {
namespace {

constexpr int kDeepestPlannedCall = 64;  // lowering gives up well before this

/// The operands that a recurrent operator overwrites.
std::vector<int> overwritten_operands(const OperatorInfo& node) {
  constexpr size_t kBasicLstmInputs = 5;
  if (node.op == "LSTM" && node.inputs.size() == kBasicLstmInputs) return {1, 4};
  if (node.op == "LSTM" || node.op == "UNIDIRECTIONAL_SEQUENCE_LSTM") return {18, 19};
  if (node.op == "BIDIRECTIONAL_SEQUENCE_LSTM") return {35, 36, 37, 38};
  if (node.op == "BIDIRECTIONAL_SEQUENCE_RNN") return {4, 8};
  if (node.op == "RNN" || node.op == "UNIDIRECTIONAL_SEQUENCE_RNN" || node.op == "SVDF") return {4};
  return {};
}

std::vector<int> callees_of(const OperatorInfo& node) {
  if (node.op == "IF") {
    return {read_option(node, if_options::kThenSubgraphIndex),
            read_option(node, if_options::kElseSubgraphIndex)};
  }
  if (node.op == "WHILE") {
    return {read_option(node, while_options::kCondSubgraphIndex),
            read_option(node, while_options::kBodySubgraphIndex)};
  }
  if (node.op == "STABLEHLO_COMPOSITE") {
    return {node.options.scalar<int32_t>(stable_hlo_composite_field::kDecompositionSubgraphIndex)};
  }
  if (node.op == "CALL_ONCE") return {read_option(node, call_once_options::kInitSubgraphIndex)};
  return {};
}

class StatePlanner {
 public:
  explicit StatePlanner(const File& file) : file_(file) {}

  StatePlan plan(const SubgraphInfo& entry) {
    walk(entry, {}, 0);
    for (StatePlan::Slot& slot : plan_.slots) {
      if (slot.initial) continue;
      // A variable that is never read or written still needs a value.
      if (slot.type.dtype == DType::unknown) slot.type = {DType::f32, {0}};
      slot.initial = unassigned(slot);
    }
    return std::move(plan_);
  }

 private:
  /// By tensor: the first slot of the resource that it names.
  using Handles = std::map<int, int>;
  struct Walked {
    Handles arguments;
    std::set<int> slots;
  };

  static Tensor unassigned(const StatePlan::Slot& slot) {
    TensorInfo zeros{.name = slot.name, .type = slot.type, .saved_dims = {0}};
    if (slot.type.shape.has_rank()) zeros.saved_dims = slot.type.dims();
    std::ranges::replace(zeros.saved_dims, kUnknown, Dim{0});
    return constant_of(zeros);
  }

  int add_slot(StatePlan::Slot slot) {
    plan_.slots.push_back(std::move(slot));
    return static_cast<int>(plan_.slots.size()) - 1;
  }

  int resource_named(const std::string& name, const Types& parts) {
    const auto [entry, is_new] = resources_.try_emplace(name, static_cast<int>(plan_.slots.size()));
    for (size_t i = 0; is_new && i < parts.size(); ++i) add_slot({name, parts[i]});
    return entry->second;
  }

  int handle_made_by(const OperatorInfo& node) {
    if (node.op == "VAR_HANDLE") {
      return resource_named(fmt::format("variable \"{}\" in \"{}\"",
                                        read_option(node, var_handle_options::kSharedName),
                                        read_option(node, var_handle_options::kContainer)),
                            {Type()});
    }
    const auto column = [&](const Option<int8_t>& dtype) {
      return Type{dtype_from_code(read_option(node, dtype)), {kUnknown}};
    };
    const int keys = resource_named(
        fmt::format("table {}", read_option(node, hashtable_options::kTableId)),
        {column(hashtable_options::kKeyDtype), column(hashtable_options::kValueDtype)});
    tables_.insert(keys);
    return keys;
  }

  /// A variable's type is what all the tensors that are read from it or written to it share.
  void note_contents(int slot, const SubgraphInfo& graph, const OperatorInfo& node) {
    const bool is_read = node.op == "READ_VARIABLE";
    const std::vector<int>& list = is_read ? node.outputs : node.inputs;
    if (list.empty() || list.back() == kNone) return;
    const Type& seen = graph.tensors[list.back()].type;
    Type& type = plan_.slots[slot].type;
    type = type.dtype == DType::unknown ? seen : Type{type.dtype, either(type.shape, seen.shape)};
  }

  void use_resource(const SubgraphInfo& graph, const OperatorInfo& node, const Handles& handles,
                    bool is_table) {
    const auto found = node.inputs.empty() ? handles.end() : handles.find(node.inputs[0]);
    if (found == handles.end() || tables_.contains(found->second) != is_table) {
      plan_.unsupported[&node] = "its resource is not known before it runs";
    } else if (is_table) {
      plan_.uses[&node] = {{found->second}, {found->second + 1}};
    } else {
      plan_.uses[&node] = {{found->second}};
      note_contents(found->second, graph, node);
    }
  }

  void use_variables(const SubgraphInfo& graph, const OperatorInfo& node) {
    for (const int input : overwritten_operands(node)) {
      if (input >= std::ssize(node.inputs) || node.inputs[input] == kNone) return;
      const TensorInfo& tensor = graph.tensors[node.inputs[input]];
      // One that is also an input is set anew for each run.
      if (tensor.is_variable && tensor.unsupported.empty() && !plan_.variables.contains(&tensor) &&
          std::ranges::count(graph.inputs, node.inputs[input]) == 0) {
        const Tensor initial = constant_of(tensor);
        plan_.variables[&tensor] =
            add_slot({tensor.name, Type::of(initial).without_value(), initial});
      }
      plan_.uses[&node].push_back({plan_.slot_of(tensor), input});
    }
  }

  void use_callees(const OperatorInfo& node, Handles& handles, int depth) {
    std::set<int> slots;
    const size_t first_argument = node.op == "IF" ? 1 : 0;
    for (const int index : callees_of(node)) {
      if (index < 0 || index >= std::ssize(file_.subgraphs) || depth == kDeepestPlannedCall)
        continue;
      const SubgraphInfo& callee = file_.subgraphs[index];
      Handles arguments;
      for (size_t i = 0; i < callee.inputs.size() && first_argument + i < node.inputs.size(); ++i) {
        const auto found = handles.find(node.inputs[first_argument + i]);
        if (found != handles.end()) arguments[callee.inputs[i]] = found->second;
      }
      const auto [entry, is_new] = walked_.try_emplace(index, Walked{arguments});
      if (is_new) entry->second.slots = walk(callee, arguments, depth + 1);
      if (entry->second.arguments != arguments) {
        plan_.unsupported[&node] = fmt::format("subgraph {} is called with other resources", index);
      }
      slots.insert(entry->second.slots.begin(), entry->second.slots.end());
    }
    if (node.op == "CALL_ONCE") {
      const int flag = resource_named(fmt::format("subgraph {} has run", callees_of(node)[0]),
                                      {{DType::boolean, Dims()}});
      plan_.uses[&node].push_back({flag});
      slots.erase(flag);
    }
    for (const int slot : slots) plan_.uses[&node].push_back({slot});
    for (size_t i = 0; node.op == "WHILE" && i < std::min(node.inputs.size(), node.outputs.size());
         ++i) {
      if (handles.contains(node.inputs[i])) handles[node.outputs[i]] = handles[node.inputs[i]];
    }
  }

  /// Gives the slots that the subgraph uses.
  std::set<int> walk(const SubgraphInfo& graph, Handles handles, int depth) {
    std::set<int> slots;
    for (const OperatorInfo& node : graph.operators) {
      if ((node.op == "VAR_HANDLE" || node.op == "HASHTABLE") && !node.outputs.empty()) {
        handles[node.outputs[0]] = handle_made_by(node);
      } else if (node.op == "READ_VARIABLE" || node.op == "ASSIGN_VARIABLE") {
        use_resource(graph, node, handles, false);
      } else if (node.op.starts_with("HASHTABLE_") && node.op != "HASHTABLE_LOOKUP") {
        use_resource(graph, node, handles, true);
      } else {
        use_variables(graph, node);
        use_callees(node, handles, depth);
      }
      for (const StatePlan::Use& use : plan_.uses_of(node)) slots.insert(use.slot);
    }
    slots.erase(kNone);
    return slots;
  }

  const File& file_;
  StatePlan plan_;
  std::map<std::string, int> resources_;
  std::set<int> tables_;
  std::map<int, Walked> walked_;
};

}  // namespace

const std::vector<StatePlan::Use>& StatePlan::uses_of(const OperatorInfo& node) const {
  static const std::vector<Use> none;
  const auto found = uses.find(&node);
  return found == uses.end() ? none : found->second;
}

int StatePlan::slot_of(const TensorInfo& variable) const {
  const auto found = variables.find(&variable);
  return found == variables.end() ? kNone : found->second;
}

StatePlan plan_state(const File& file, const SubgraphInfo& entry) {
  return StatePlanner(file).plan(entry);
}

}  // namespace assay::tflite
