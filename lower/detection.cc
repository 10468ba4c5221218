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
  // Classes with boxes of their own are like images with one class.
  const int class_axis = boxes.rank() == 3 ? 0 : 1;
  Exprs operands{class_axis == 0 ? boxes : unsqueeze(boxes, {0}),
                 unsqueeze(scores, {1 - class_axis}), limits.most_kept, limits.overlap_limit,
                 limits.score_to_exceed};
  if (limits.sigma) operands.push_back(limits.sigma);
  const Exprs found = boxes.builder().emit_all(make_op(op), operands);
  KeptBoxes kept{position_within(pick(found[0], 1, class_axis), size_of(scores, 0)),
                 position_within(pick(found[0], 1, 2), size_of(scores, 1))};
  kept.scores = gather(merge_axes(scores, 0, 2), kept.classes * size_of(scores, 1) + kept.boxes);
  if (limits.sigma) kept.scores = with_noise_of_decay(found[1], kept.scores);
  // The remaining column can only be 0.
  kept.is_unsettled = size_of(non_zero(pick(found[0], 1, 1 - class_axis)), 1) > 0.0;
  return kept;
}

KeptBoxes best_of(const KeptBoxes& kept, int64_t most) {
  const Expr count = min(size_of(kept.scores, 0), static_cast<double>(most));
  const Expr rows = top_k(top_k(kept.scores, count)[1], count, {.largest = false})[0];
  return {gather(kept.classes, rows), gather(kept.boxes, rows), gather(kept.scores, rows),
          kept.is_unsettled};
}

Expr filled_to(Expr x, const Operand& rows) {
  const Expr filled = pad(x, 0, 0.0, rows - size_of(x, 0));
  return reshape(filled, {rows, slice(shape_of(x), 0, 1.0, kToTheEnd)});
}

Expr decode_boxes(Expr offsets, Expr anchors) {
  const Expr size = slice(anchors, -1, 2.0, 4.0);
  const Expr centre =
      multiply_add(slice(offsets, -1, 0.0, 2.0), size, slice(anchors, -1, 0.0, 2.0));
  const Expr half = exp(slice(offsets, -1, 2.0, 4.0)) * size * 0.5;
  return concat({centre - half, centre + half}, -1);
}

}  // namespace assay
