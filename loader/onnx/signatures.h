// See loader/signature.h.
#pragma once

#include "loader/signature.h"

namespace assay::onnx {

std::vector<std::string> operators_with_signatures();
OperatorSignature signature_of(const std::string& op, int opset);

/// Fills in `words` by asking the operator's rule, as far as it runs on made-up operands.
void ask_rule_for_words(OperatorSignature& signature);

}  // namespace assay::onnx
