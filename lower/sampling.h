// The formulas of sampling that formats share.
#pragma once

#include "lower/expr.h"

namespace assay {

/// An interpolated result as the element type of its input. Integers round and saturate.
Expr interpolated_as(Expr y, DType dtype);

}  // namespace assay
