// Float32 arithmetic without the detour through doubles, for the operations where that gives the
// same bits: a double has more than twice the digits, so rounding through it is harmless.
#pragma once

#include "ir/type.h"
#include "kernels/vector_math.h"

namespace assay {

/// Absent unless all three are float32, the operation is one of those, and each operand is one
/// value or repeats along the leading axes only.
Tensor in_float32(vm::Operation operation, const Tensor& a, const Tensor& b, const Type& result);

}  // namespace assay
