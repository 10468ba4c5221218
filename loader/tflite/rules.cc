#include "loader/tflite/rules.h"

#include <algorithm>

namespace assay::tflite {

// One line for each file in rules/.
// clang-format off
#define ASSAY_LITE_FAMILIES(X) \
  X(add_bit_rules) \
  X(add_control_rules) \
  X(add_detection_rules) \
  X(add_elementwise_rules) \
  X(add_indexing_rules) \
  X(add_linear_rules) \
  X(add_movement_rules) \
  X(add_quantized_linear_rules) \
  X(add_quantized_rules) \
  X(add_recurrent_rules) \
  X(add_reduction_rules) \
  X(add_resource_rules) \
  X(add_special_rules) \
  X(add_stablehlo_rules)
// clang-format on

#define ASSAY_DECLARE_LITE_FAMILY(add) void add(Rules&);
ASSAY_LITE_FAMILIES(ASSAY_DECLARE_LITE_FAMILY)

void Rules::add(const std::string& op, LiteRule rule, Serves serves) {
  Entry& entry = rules_[op];
  if (entry.plain) throw InternalError("two rules for " + op);
  entry.plain = std::move(rule);
  entry.serves = serves;
}

void Rules::add_quantized(const std::string& op, LiteRule rule) {
  Entry& entry = rules_[op];
  if (entry.quantized) throw InternalError("two quantized rules for " + op);
  entry.quantized = std::move(rule);
}

const Rules& rules() {
  static const Rules registry = [] {
    Rules all;
#define ASSAY_ADD_LITE_FAMILY(add) add(all);
    ASSAY_LITE_FAMILIES(ASSAY_ADD_LITE_FAMILY)
    return all;
  }();
  return registry;
}

const LiteRule& find_rule(const LiteNode& node) {
  const Rules::Entry& entry = rules().all().at(node.info().op);
  const QuantizationParameters* first = nullptr;
  bool is_same_scale = true;
  for (const std::vector<int>* list : {&node.info().inputs, &node.info().outputs}) {
    for (const int index : *list) {
      if (index == kNone) continue;
      const TensorInfo& tensor = node.site().graph->tensors[index];
      if (tensor.kind == TensorInfo::Kind::complex && entry.serves != Serves::anything) {
        unsupported("it is not supported on complex numbers");
      }
      if (!tensor.quantization) continue;
      if (first == nullptr) first = &tensor.quantization;
      is_same_scale = is_same_scale && tensor.quantization == *first;
    }
  }
  if (first == nullptr) {
    if (!entry.plain) unsupported("it is supported only on quantized tensors");
    return entry.plain;
  }
  if (entry.quantized) return entry.quantized;
  if (entry.serves == Serves::plain) unsupported("it is not supported on quantized tensors");
  if (entry.serves == Serves::same_scale && !is_same_scale) {
    unsupported("it is not supported on tensors with different scales or zero points");
  }
  return entry.plain;
}

}  // namespace assay::tflite
