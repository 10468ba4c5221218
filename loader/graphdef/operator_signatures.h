// See loader/signature.h.
#pragma once

#include "loader/signature.h"

namespace assay::graphdef {

/// Those whose operands and results are plain tensors, and that call no function.
std::vector<std::string> operators_with_signatures();
OperatorSignature signature_of(const std::string& op);

}  // namespace assay::graphdef
