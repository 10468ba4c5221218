// Follows small tensors through a graph element by element, each known or unknown, which carries
// sizes through chains of Shape, Gather, Concat and Reshape.
#pragma once

#include "ir/op.h"

namespace assay {

/// Fills in whatever can be worked out of the values of `out`, the results of `op`.
void add_known_values(const Op& op, Operands in, Types& out);

}  // namespace assay
