// Transposed convolution over any number of spatial axes.
#pragma once

#include "kernels/linear/conv.h"

namespace assay {

/// Scatters each input cell, times the filter, into the result. Operands are as for `Conv`, and
/// `filter` describes the convolution of which this is the transpose, so its o is our input:
/// oihw is [C, O/groups, ...], ohwi is [C, ..., O/groups] and hwio is [..., O/groups, C].
/// An element adds up its taps in order, each an fp64 sum over channels, and then the bias.
struct ConvTranspose {
  static constexpr std::string_view kName = "conv_transpose";
  Windows windows;      // padding is cut from the result; "same" gives input x stride cells
  Dims output_padding;  // cells added at the end of each spatial axis; may be empty
  Dims output_size;     // spatial sizes that decide the padding; may be empty
  int64_t groups = 1;
  bool channels_last = false;
  FilterLayout filter = FilterLayout::oihw;

  std::string attributes() const;
  Traits traits() const { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Terms terms(const Call& call, int64_t element, TermOrder order = {}) const;
};

}  // namespace assay
