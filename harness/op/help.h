// What `assay op FORMAT` and `assay op FORMAT.Op --help` print.
#pragma once

#include "harness/report.h"
#include "loader/signature.h"

namespace assay::op {

Report list_operators(const std::string& format);
Report describe_operator(OperatorSignature signature);

}  // namespace assay::op
