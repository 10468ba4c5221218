#include "lower/detection.h"

#include "kernels/elementwise/quantize.h"
#include "lower/indexing.h"

namespace assay {
namespace {

/// A shadow puts any number in a row that is left open, and must still be able to run.
Expr position_within(Expr position, Expr size) { return max(min(position, size - 1.0), 0.0); }

/// Each decay rounds an exponential and a product, and the rounding of the exponents adds up to a
/// few ulps of the logarithm of all the decays together.
Expr with_noise_of_decay(Expr decayed, Expr original) {
  const Expr relative = (abs(log(original / decayed)) + 1.0) * (4 * unit_roundoff(decayed.dtype()));
  const Expr sigma = select(equal(decayed, original), 0.0, abs(decayed) * relative);
  return decayed.builder().emit(MayRound{}, {decayed, sigma});
}

}  // namespace

KeptBoxes suppress(const Nms& op, Expr boxes, Expr scores, const Suppression& limits) {
  Exprs operands{unsqueeze(boxes, {0}), unsqueeze(scores, {0}), limits.most_kept,
                 limits.overlap_limit, limits.score_to_exceed};
  if (limits.sigma) operands.push_back(limits.sigma);
  const Exprs found = boxes.builder().emit_all(make_op(op), operands);
  KeptBoxes kept{position_within(pick(found[0], 1, 1), size_of(scores, 0)),
                 position_within(pick(found[0], 1, 2), size_of(scores, 1))};
  kept.scores = gather(merge_axes(scores, 0, 2), kept.classes * size_of(scores, 1) + kept.boxes);
  if (limits.sigma) kept.scores = with_noise_of_decay(found[1], kept.scores);
  kept.is_unsettled = size_of(non_zero(pick(found[0], 1, 0)), 1) > 0.0;  // there is only image 0
  return kept;
}

Expr filled_to(Expr x, const Operand& rows) {
  const Expr filled = pad(x, 0, 0.0, rows - size_of(x, 0));
  return reshape(filled, {rows, slice(shape_of(x), 0, 1.0, kToTheEnd)});
}

Expr decode_boxes(Expr offsets, Expr anchors) {
  const Expr size = slice(anchors, 1, 2.0, 4.0);
  const Expr centre = multiply_add(slice(offsets, 1, 0.0, 2.0), size, slice(anchors, 1, 0.0, 2.0));
  const Expr half = exp(slice(offsets, 1, 2.0, 4.0)) * size * 0.5;
  return concat({centre - half, centre + half}, 1);
}

}  // namespace assay
