#include "lower/sampling.h"

#include <algorithm>

namespace assay {

Expr interpolated_as(Expr y, DType dtype) {
  if (y.dtype() == dtype || is_float(dtype)) return y.builder().declare(y, dtype);
  // The largest 64-bit integers round up as doubles, which would wrap.
  const double top = std::min(highest(dtype), highest(dtype) * (1 - 0x1p-53) + 0.5);
  return convert(clamp(unary(Function::round_even, y), lowest(dtype), top), dtype);
}

}  // namespace assay
