// How a tensor of another file is laid out, compared with the model's own.
#pragma once

#include <optional>

#include "ir/tensor.h"

namespace assay::pairing {

/// Theirs is transposed and then reshaped to give ours. The default leaves it as it is.
struct View {
  struct Sizes {
    Dims ours;
    Dims theirs;
  };
  Dims order;                  // empty: no axis moves
  std::optional<Sizes> sizes;  // if it holds for these only

  bool is_plain() const { return order.empty() && !sizes; }
  bool applies_to(const Tensor& theirs) const;
  // A tensor that the view does not apply to stays as it is.
  Tensor to_ours(const Tensor& theirs) const;
  Tensor to_theirs(const Tensor& ours) const;
};

/// Those that fit, of these: as it is, channels last in theirs, channels first in theirs.
std::vector<View> channel_views(const Shape& ours, const Shape& theirs);

/// For tensors of as many elements: those, a few other transpositions, and a reshape.
std::vector<View> all_views(const Dims& ours, const Dims& theirs);

/// "NHWC for NCHW", "axes [1,0]". Empty if it is plain.
std::string to_string(const View& view);

}  // namespace assay::pairing
