#include "loader/onnx/rules.h"

namespace assay::onnx {

// One line for each file in rules/.
// clang-format off
#define ASSAY_RULE_FAMILIES(X) \
  X(add_algebra_rules) \
  X(add_attention_rules) \
  X(add_cast_rules) \
  X(add_classical_rules) \
  X(add_control_rules) \
  X(add_elementwise_rules) \
  X(add_fused_attention_rules) \
  X(add_fused_normalization_rules) \
  X(add_fused_rules) \
  X(add_gradient_rules) \
  X(add_group_query_attention_rules) \
  X(add_indexing_rules) \
  X(add_linear_attention_rules) \
  X(add_linear_rules) \
  X(add_movement_rules) \
  X(add_normalization_rules) \
  X(add_placement_rules) \
  X(add_pooling_rules) \
  X(add_quantization_rules) \
  X(add_quantized_contrib_rules) \
  X(add_quantized_weight_rules) \
  X(add_random_rules) \
  X(add_recurrent_rules) \
  X(add_reduction_rules) \
  X(add_resize_rules) \
  X(add_rotary_rules) \
  X(add_sampling_rules) \
  X(add_sequence_rules) \
  X(add_shape_rules) \
  X(add_signal_rules) \
  X(add_text_rules) \
  X(add_training_rules)
// clang-format on

#define ASSAY_DECLARE_FAMILY(add) void add(Rules&);
ASSAY_RULE_FAMILIES(ASSAY_DECLARE_FAMILY)

void Rules::add(const std::string& op, OnnxRule rule) {
  if (!rules_.emplace(op, std::move(rule)).second) throw InternalError("two rules for " + op);
}

void Rules::add(const std::string& op, std::function<Expr(OnnxNode&)> rule) {
  add(op, OnnxRule([one = std::move(rule)](OnnxNode& node) { return Exprs{one(node)}; }));
}

const Rules& rules() {
  static const Rules registry = [] {
    Rules all;
#define ASSAY_ADD_FAMILY(add) add(all);
    ASSAY_RULE_FAMILIES(ASSAY_ADD_FAMILY)
    return all;
  }();
  return registry;
}

bool has_rule(const std::string& op) { return rules().all().contains(op); }

const OnnxRule& find_rule(const std::string& op, int opset) {
  const bool is_default_domain = op.find('.') == std::string::npos;
  require(opset > 0 || !is_default_domain, "the model does not import the default opset");
  if (is_default_domain && opset > kNewestOpset) {
    unsupported("opsets after {} are not supported", kNewestOpset);
  }
  return rules().all().at(op);
}

}  // namespace assay::onnx
