#include "loader/onnx/scope.h"

#include "loader/custom/definitions.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

std::string place_of(const NodeProto& node, const Opsets& opsets) {
  return fmt::format("node #{}{} ({}, opset {})", node.index,
                     node.name.empty() ? "" : " \"" + node.name + "\"", qualified_op(node),
                     opset_of(node, opsets));
}

/// A call of a function that could not be inlined, whose body already names the call's tensors.
bool is_function_call(const NodeProto& node) { return node.body && node.body->opsets; }

custom::Attributes custom_attributes(const NodeProto& node) {
  custom::Attributes all;
  for (const Attribute& given : node.attributes) {
    custom::Attribute& attribute = all.emplace_back(custom::Attribute{given.name});
    const auto take = [&]<class T>(const T& value) {
      if constexpr (std::is_arithmetic_v<T>) {
        attribute.numbers = {static_cast<double>(value)};
      } else if constexpr (std::is_same_v<T, Dims> || std::is_same_v<T, std::vector<double>>) {
        attribute.numbers.assign(value.begin(), value.end());
      } else if constexpr (std::is_same_v<T, std::string> ||
                           std::is_same_v<T, std::vector<std::string>>) {
        attribute.texts = {value};
      } else if constexpr (std::is_same_v<T, Tensor>) {
        attribute.is_unreadable = value.dtype() == DType::string;
        if (!attribute.is_unreadable) attribute.numbers = value.doubles();
      } else {
        attribute.is_unreadable = true;
      }
    };
    std::visit(take, given.value);
  }
  return all;
}

Rule rule_for(const NodePtr& proto, const OpsetsPtr& opsets) {
  if (const custom::Definition* definition = custom::find_definition(qualified_op(*proto))) {
    return (*definition)(custom_attributes(*proto));
  }
  return [proto, opsets](Builder& builder, const Exprs& operands, Promises& promises) {
    OnnxNode node(*proto, opsets, builder, operands, promises);
    if (is_function_call(*proto)) {
      return node.lower_subgraph(*proto->body, builder, {}, node.captured());
    }
    Exprs results = find_rule(qualified_op(*proto), node.opset())(node);
    node.require_all_read();
    return results;
  };
}

}  // namespace

int opset_of(const NodeProto& node, const Opsets& opsets) {
  const auto found = opsets.find(node.domain);
  return found == opsets.end() ? 0 : found->second;
}

std::string qualified_op(const NodeProto& node) {
  return node.domain.empty() ? node.op : node.domain + "." + node.op;
}

Scope::Scope(Builder& builder, OpsetsPtr opsets, const GraphProto& graph)
    : builder_(builder), opsets_(std::move(opsets)) {
  for (const auto* list : {&graph.outputs, &graph.value_info}) {
    for (const ValueInfo& info : *list) {
      if (info.type.dtype != DType::unknown) declared_.emplace(info.name, &info.type);
    }
  }
}

Expr Scope::find(const std::string& name) const {
  const auto found = values_.find(name);
  require(found != values_.end(), "nothing defines the tensor \"{}\"", name);
  return found->second;
}

Type Scope::declared(const std::string& name) const {
  const auto found = declared_.find(name);
  return found == declared_.end() ? Type() : *found->second;
}

std::string Scope::lower(const NodePtr& node, bool leave_opaque) {
  const std::string place = place_of(*node, *opsets_);
  builder_.enter(place);
  return at_place(place, [&] {
    Exprs operands;
    for (const std::string& name : node->inputs) {
      operands.push_back(name.empty() ? Expr() : find(name));
    }
    for (const std::string& name : node->captured) operands.push_back(find(name));
    Types results;
    for (const std::string& name : node->outputs) results.push_back(declared(name));
    for (size_t i = results.size(); i-- > 0 && node->outputs[i].empty();) results.pop_back();

    const std::string op = qualified_op(*node);
    const bool is_known = !leave_opaque && (is_function_call(*node) || has_rule(op) ||
                                            custom::find_definition(op) != nullptr);
    const Lowered lowered = is_known
                                ? apply_rule(builder_, rule_for(node, opsets_), operands, results)
                                : make_opaque(builder_, "unknown operator", operands, results);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!node->outputs[i].empty()) define(node->outputs[i], lowered.results[i]);
    }
    return lowered.unsupported;
  });
}

}  // namespace assay::onnx
