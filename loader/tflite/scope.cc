#include "loader/tflite/scope.h"

#include <flatbuffers/flexbuffers.h>

#include "loader/custom/definitions.h"
#include "loader/tflite/constants.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {
namespace {

bool is_flexbuffer_map(std::string_view bytes) {
  const std::vector<uint8_t> aligned(bytes.begin(), bytes.end());
  std::vector<uint8_t> visited;
  return flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &visited) &&
         flexbuffers::GetRoot(aligned).IsMap();
}

/// Custom options are the operator's own business, so they need not be a flexbuffer.
custom::Attributes custom_attributes(const OperatorInfo& node) {
  custom::Attributes all;
  if (node.custom_options.empty() || is_flexbuffer_map(node.custom_options)) {
    for (const auto& [name, numbers] : read_flexbuffer_map(node.custom_options)) {
      all.push_back({name, numbers, {}, numbers.empty()});
    }
  } else {
    all.push_back({"custom_options"});
    for (const char byte : node.custom_options)
      all[0].numbers.push_back(static_cast<uint8_t>(byte));
  }
  return all;
}

Rule rule_for(const std::shared_ptr<const Site>& site, const OperatorInfo& info) {
  return [site, &info](Builder& builder, const Exprs& operands, Promises& promises) {
    LiteNode node(*site, info, builder, operands, promises);
    for (int i = 0; i < node.output_count(); ++i) {
      if (node.output_dtype(i) != DType::unknown) promises[i].dtype = node.output_dtype(i);
    }
    for (int i = 0; i < node.state_count(); ++i) {
      promises[node.output_count() + i] = {node.state(i).dtype()};
    }
    const custom::Definition* definition = custom::find_definition(info.op);
    Promises unused(promises.size());  // the file has said more
    Exprs results = definition == nullptr
                        ? find_rule(node)(node)
                        : (*definition)(custom_attributes(info))(builder, operands, unused);
    for (int i = 0; i < node.output_count() && i < std::ssize(results); ++i) {
      const DType declared = node.output_dtype(i);
      require(declared == DType::unknown || !results[i] || results[i].dtype() == declared,
              "its output {} is declared as {}, but the operator gives {}", i, declared,
              results[i] ? results[i].dtype() : declared);
    }
    return results;
  };
}

}  // namespace

Scope::Scope(Builder& builder, Site site)
    : builder_(builder),
      site_(std::make_shared<const Site>(std::move(site))),
      values_(site_->graph->tensors.size()),
      state_(site_->state->slots.size()) {}

Expr Scope::find(int tensor) {
  const TensorInfo& info = site_->graph->tensors[tensor];
  if (const int slot = site_->state->slot_of(info); slot != kNone) return state_[slot];
  if (values_[tensor]) return values_[tensor];
  require(has_initial_value(info), "nothing defines the tensor \"{}\"", info.name);
  if (info.unsupported.empty()) return values_[tensor] = builder_.constant(constant_of(info));
  return values_[tensor] = make_opaque(builder_, info.unsupported, {}, {info.type}).results[0];
}

std::string Scope::lower(const OperatorInfo& node, bool leave_opaque) {
  const std::string within =
      site_->callers.empty() ? "" : fmt::format(" of subgraph {}", site_->callers.back());
  const std::string place = fmt::format("node #{}{} ({})", node.index, within, node.op);
  builder_.enter(place);
  return at_place(place, [&] {
    const bool is_known =
        rules().all().contains(node.op) || custom::find_definition(node.op) != nullptr;
    std::string why = leave_opaque || !is_known ? "unknown operator" : "";
    const auto note = [&](int tensor) -> const TensorInfo& {
      const TensorInfo& info = site_->graph->tensors[tensor];
      if (why.empty() && !info.unsupported.empty()) {
        why = fmt::format("tensor \"{}\": {}", info.name, info.unsupported);
      }
      return info;
    };
    Exprs operands;
    for (const int tensor : node.inputs) {
      operands.push_back(tensor == kNone ? Expr() : find(tensor));
      if (tensor != kNone) note(tensor);
    }
    Types results;
    for (const int tensor : node.outputs) results.push_back(note(tensor).type);
    const StatePlan& plan = *site_->state;
    if (why.empty() && plan.unsupported.contains(&node)) why = plan.unsupported.at(&node);
    const std::vector<StatePlan::Use>& uses = plan.uses_of(node);
    for (const StatePlan::Use& use : uses) {
      operands.push_back(use.slot == kNone ? operands[use.input] : state_[use.slot]);
      require(!!operands.back(), "a subgraph calls itself");
      results.push_back(operands.back().type().without_value());
    }
    const Lowered lowered = why.empty()
                                ? apply_rule(builder_, rule_for(site_, node), operands, results)
                                : make_opaque(builder_, why, operands, results);
    auto result = lowered.results.begin();
    for (const int tensor : node.outputs) define(tensor, *result++);
    for (const StatePlan::Use& use : uses) {
      const Expr next = *result++;
      // What a recurrent operator keeps to itself matters only if assay computes that operator.
      if (use.slot == kNone || (use.input != kNone && !lowered.unsupported.empty())) continue;
      const Type& kept = plan.slots[use.slot].type;
      require(may_equal(next.type().without_value(), kept), "{} holds {}, but is given {}",
              plan.slots[use.slot].name, kept, next.type());
      state_[use.slot] = next;
    }
    return lowered.unsupported;
  });
}

}  // namespace assay::tflite
