// Einstein summation, as NumPy defines it.
#pragma once

#include <string_view>

#include "lower/expr.h"

namespace assay {

/// Multiplies two operands at a time, choosing the pair with the smallest result first. Sizes of 1
/// broadcast between operands. Waits until every rank is known.
Expr einsum(std::string_view equation, const Exprs& operands);

}  // namespace assay
