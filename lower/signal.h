// Frames, windows and spectra: the formulas that formats share.
#pragma once

#include "lower/expr.h"

namespace assay {

/// `axis` becomes two: the whole frames that start every `step` cells, and their `length` cells,
/// which lie `dilation` apart. `length` and `step` are i64 scalars.
Expr cut_frames(Expr x, int64_t axis, Expr length, Expr step, Dim dilation = 1);

/// a0 - a1·cos(t) + a2·cos(2t), with t going once round the circle in `period`. Both it and
/// `positions` are floats.
Expr cosine_window(Expr positions, Expr period, double a0, double a1, double a2 = 0);

Expr squared_magnitude(Expr real, Expr imaginary);

}  // namespace assay
