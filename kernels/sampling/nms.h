// Non-maximum suppression.
#pragma once

#include "ir/op.h"

namespace assay {

enum class BoxForm : uint8_t {
  any_corners,      // two opposite corners, in either order
  ordered_corners,  // the low corner, then the high one; any other box overlaps nothing
  centre_and_size,
};

/// Operands: boxes [batch, n, 4]; scores [batch, classes, n]; then single numbers: the most boxes
/// to keep of a class, the limit of overlap (intersection over union), the score that a box must
/// exceed, and optionally sigma. If that is above 0, each kept box scales the scores of the others
/// by exp(-overlap²/(2·sigma)).
///
/// Gives rows of batch, class and box, best first within each class, and their final scores. Of
/// equal scores, the earlier box comes first. Overlaps are float32 arithmetic, as in every runtime.
struct Nms {
  static constexpr std::string_view kName = "nms";
  BoxForm form = BoxForm::any_corners;
  bool suppresses_at_limit = false;  // and not only above it
  bool ties_are_open = false;        // equal scores may come in any order

  std::string attributes() const;
  static Traits traits() { return {.step = true}; }
  Types infer(Operands in) const;
  Tensors eval(const Call& call) const;
  /// The rows from the first that an overlap within rounding of the limit could change.
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
