// TensorFlow's ways to cut and rearrange a tensor, which TFLite shares. Channels come last.
#pragma once

#include "lower/expr.h"

namespace assay {

/// Bit i of each mask speaks of element i of the bounds, as in `x[1:, ..., None, 2]`.
struct SliceMasks {
  uint32_t from_start = 0;
  uint32_t to_end = 0;
  uint32_t ellipsis = 0;
  uint32_t new_axis = 0;
  uint32_t shrink = 0;
  bool ends_are_lengths = false;
};
Expr strided_slice(Expr x, Expr begins, Expr ends, const Dims& steps, const SliceMasks& masks);

/// `amounts` is [axes, 2], for the axes from `first_axis` on.
Expr pad_by_pairs(Expr x, Expr amounts, Expr fill, Border border = Border::constant,
                  int first_axis = 0);

/// `blocks` has a size for each axis after the batch that is cut up.
Expr space_to_batch(Expr x, const Dims& blocks, Expr paddings, Expr fill);
Expr batch_to_space(Expr x, const Dims& blocks, Expr crops);
Expr space_to_depth(Expr x, int64_t block);
Expr depth_to_space(Expr x, int64_t block);

}  // namespace assay
