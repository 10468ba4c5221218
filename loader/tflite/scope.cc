#include "loader/tflite/scope.h"

#include "loader/tflite/constants.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {
namespace {

Rule rule_for(const std::shared_ptr<const Site>& site, const OperatorInfo& info) {
  return [site, &info](Builder& builder, const Exprs& operands, Promises& promises) {
    LiteNode node(*site, info, builder, operands, promises);
    for (int i = 0; i < node.output_count(); ++i) {
      if (node.output_dtype(i) != DType::unknown) promises[i].dtype = node.output_dtype(i);
    }
    Exprs results = find_rule(node)(node);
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
      values_(site_->graph->tensors.size()) {}

Expr Scope::find(int tensor) {
  if (values_[tensor]) return values_[tensor];
  const TensorInfo& info = site_->graph->tensors[tensor];
  require(has_initial_value(info), "nothing defines the tensor \"{}\"", info.name);
  // No rule is given a tensor that assay cannot read.
  return values_[tensor] = builder_.constant(
             info.unsupported.empty() ? constant_of(info) : Tensor::zeros(DType::u8, {0}));
}

std::string Scope::lower(const OperatorInfo& node, bool leave_opaque) {
  const std::string within =
      site_->callers.empty() ? "" : fmt::format(" of subgraph {}", site_->callers.back());
  const std::string place = fmt::format("node #{}{} ({})", node.index, within, node.op);
  builder_.enter(place);
  return at_place(place, [&] {
    std::string why = leave_opaque || !rules().all().contains(node.op) ? "unknown operator" : "";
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
    const Lowered lowered = why.empty()
                                ? apply_rule(builder_, rule_for(site_, node), operands, results)
                                : make_opaque(builder_, why, operands, results);
    for (size_t i = 0; i < results.size(); ++i) define(node.outputs[i], lowered.results[i]);
    return lowered.unsupported;
  });
}

}  // namespace assay::tflite
