#include "loader/graphdef/rules.h"

#include "loader/graphdef/signature.h"

namespace assay::graphdef {

// One line for each file in rules/.
// clang-format off
#define ASSAY_GRAPHDEF_FAMILIES(X) \
  X(add_control_rules) \
  X(add_elementwise_rules) \
  X(add_image_rules) \
  X(add_indexing_rules) \
  X(add_linear_rules) \
  X(add_list_rules) \
  X(add_movement_rules) \
  X(add_quantization_rules) \
  X(add_random_rules) \
  X(add_recurrent_rules) \
  X(add_reduction_rules) \
  X(add_signal_rules)
// clang-format on

#define ASSAY_DECLARE_GRAPHDEF_FAMILY(add) void add(Rules&);
ASSAY_GRAPHDEF_FAMILIES(ASSAY_DECLARE_GRAPHDEF_FAMILY)

void Rules::add(std::string_view ops, const TfRule& rule, Serves serves) {
  for (size_t start = 0; start < ops.size();) {
    const std::string op(ops.substr(start, ops.find(' ', start) - start));
    start += op.size() + 1;
    if (find_signature(op) == nullptr) throw InternalError("no signature for " + op);
    if (!rules_.emplace(op, Entry{rule, serves}).second) throw InternalError("two rules for " + op);
  }
}

const Rules& rules() {
  static const Rules registry = [] {
    Rules all;
#define ASSAY_ADD_GRAPHDEF_FAMILY(add) add(all);
    ASSAY_GRAPHDEF_FAMILIES(ASSAY_ADD_GRAPHDEF_FAMILY)
    return all;
  }();
  return registry;
}

}  // namespace assay::graphdef
