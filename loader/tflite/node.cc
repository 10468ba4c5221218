#include "loader/tflite/node.h"

#include <algorithm>

#include "loader/tflite/rules.h"
#include "loader/tflite/scope.h"

namespace assay::tflite {

Expr activate(Activation activation, Expr x) {
  switch (activation) {
    case Activation::none:
      return x;
    case Activation::relu:
      return unary(Function::relu, x);
    case Activation::relu_n1_to_1:
      return clamp(x, -1, 1);
    case Activation::relu6:
      return clamp(x, 0.0, 6);
    case Activation::tanh:
      return unary(Function::tanh, x);
    case Activation::sign_bit:
      break;
  }
  unsupported("the fused activation SIGN_BIT is not supported");
}

LiteNode::LiteNode(const Site& site, const OperatorInfo& info, Builder& builder, Exprs operands,
                   Promises& promises)
    : site_(&site),
      info_(&info),
      builder_(&builder),
      operands_(std::move(operands)),
      promises_(&promises) {}

Expr LiteNode::input(int i) const {
  require(has_input(i), "input {} is missing", i);
  return operands_[i];
}

Exprs LiteNode::inputs(int first) const {
  Exprs result;
  for (int i = first; i < input_count(); ++i) result.push_back(input(i));
  for (int i = 0; i < state_count(); ++i) result.push_back(state(i));
  return result;
}

Dims LiteNode::constant_integers(int i) const {
  const Expr operand = input(i);
  require(is_integer(operand.dtype()), "input {} must hold integers, not {}", i, operand.type());
  if (operand.shape().is_known() && product(operand.shape().dims()) == 0) return {};
  return operand.constant().ints();
}

int64_t LiteNode::constant_integer(int i) const {
  const Dims values = constant_integers(i);
  require(values.size() == 1, "input {} must hold one integer, not {}", i, values.size());
  return values[0];
}

const TensorInfo& LiteNode::tensor_at(const std::vector<int>& list, int i,
                                      std::string_view role) const {
  require(i < std::ssize(list) && list[i] != kNone, "{} {} is missing", role, i);
  return site_->graph->tensors[list[i]];
}

const TensorInfo& LiteNode::input_info(int i) const { return tensor_at(info_->inputs, i, "input"); }

const TensorInfo& LiteNode::output_info(int i) const {
  return tensor_at(info_->outputs, i, "output");
}

const TensorInfo& LiteNode::intermediate_info(int i) const {
  return tensor_at(info_->intermediates, i, "intermediate");
}

void LiteNode::promise(int output, Shape shape) {
  if (output < std::ssize(*promises_)) (*promises_)[output].shape = std::move(shape);
}

Activation LiteNode::activation() const {
  const auto* where =
      std::ranges::find(kFusedActivations, info_->options_tag, &Option<int8_t>::table);
  if (!is_fused_ || where == std::end(kFusedActivations)) return Activation::none;
  const int code = option(*where);
  require(code >= 0 && code <= static_cast<int>(Activation::sign_bit),
          "there is no fused activation {}", code);
  return static_cast<Activation>(code);
}

Exprs LiteNode::plain(const Exprs& operands) const {
  LiteNode other = *this;
  other.operands_ = operands;
  return rules().all().at(info_->op).plain(other);
}

Exprs LiteNode::unfused(const Exprs& operands) const {
  LiteNode other = *this;
  other.is_fused_ = false;
  return other.plain(operands);
}

const SubgraphInfo& LiteNode::subgraph(int index) const {
  const std::vector<SubgraphInfo>& all = site_->file->subgraphs;
  require(index >= 0 && index < std::ssize(all), "there is no subgraph {}", index);
  return all[index];
}

Exprs LiteNode::lower_subgraph(int index, Builder& builder, const Exprs& inputs) const {
  constexpr size_t kMostNested = 16;
  Site inner{site_->file, &subgraph(index), site_->callers, site_->state};
  if (std::ranges::count(inner.callers, index) > 0) unsupported("subgraph {} calls itself", index);
  if (inner.callers.size() == kMostNested) {
    unsupported("subgraphs are nested past the limit of {}", kMostNested);
  }
  inner.callers.push_back(index);
  const SubgraphInfo& body = *inner.graph;
  const std::vector<StatePlan::Use>& uses = site_->state->uses_of(*info_);
  const size_t arguments = inputs.size() - uses.size();
  require(body.inputs.size() == arguments, "subgraph {} takes {} inputs, not {}", index,
          body.inputs.size(), arguments);
  Scope scope(builder, std::move(inner));
  for (size_t i = 0; i < arguments; ++i) scope.define(body.inputs[i], inputs[i]);
  for (size_t i = 0; i < uses.size(); ++i) scope.state(uses[i].slot) = inputs[arguments + i];

  const std::vector<std::string>& places = builder.graph().places;
  const size_t outer_places = places.size();
  for (const OperatorInfo& node : body.operators) {
    const size_t place = places.size();
    const std::string why = scope.lower(node);
    if (!why.empty()) unsupported("inside it, {}: {}", places[place], why);
  }
  if (outer_places > 0) builder.enter(places[outer_places - 1]);
  Exprs outputs;
  for (const int output : body.outputs) outputs.push_back(scope.find(output));
  for (const StatePlan::Use& use : uses) outputs.push_back(scope.state(use.slot));
  return outputs;
}

}  // namespace assay::tflite
