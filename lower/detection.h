// Choosing boxes, with results of a fixed size: the formulas that formats share.
#pragma once

#include "kernels/sampling/nms.h"
#include "lower/expr.h"

namespace assay {

/// The operands of `Nms` after the boxes and scores. `sigma` may be empty.
struct Suppression {
  Expr most_kept, overlap_limit, score_to_exceed, sigma;
};

struct KeptBoxes {
  Expr classes, boxes;  // i64 vectors of positions
  Expr scores;
  /// One bool, true only in a shadow that found rows left open. Their number is then open too.
  Expr is_unsettled;
};

/// Of one image: `scores` are [classes, n], and `boxes` [n, 4] or, for each class, [classes, n, 4].
KeptBoxes suppress(const Nms& op, Expr boxes, Expr scores, const Suppression& limits);

/// The `most` with the best scores, in the order that they had.
KeptBoxes best_of(const KeptBoxes& kept, int64_t most);

/// `x` with rows of zeros after its own, up to `rows` in all.
Expr filled_to(Expr x, const Operand& rows);

/// Corners (y, x, y, x) from offsets against anchors. Both are [..., 4]: centre y and x, height and
/// width. The offsets of sizes are logarithms.
Expr decode_boxes(Expr offsets, Expr anchors);

}  // namespace assay
