// From the words of an `op` command to an operator with its operands and attributes.
#pragma once

#include "harness/specimen.h"
#include "loader/signature.h"

namespace assay::op {

/// For any format, and for "canonical".
std::vector<std::string> operator_names(const std::string& format);

/// From "onnx.Resize@19". Errors suggest the names that are close.
OperatorSignature find_operator(const std::string& text);

/// One node. `results` is how many it gives, or 0 for those that it must.
Specimen bind_arguments(const OperatorSignature& signature,
                        const std::vector<std::string>& arguments, int results, uint64_t seed);

}  // namespace assay::op
