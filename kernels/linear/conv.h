// Convolution over any number of spatial axes.
#pragma once

#include "ir/op.h"
#include "kernels/linear/sums.h"
#include "kernels/window.h"

namespace assay {

/// The order of a filter's axes: o counts all output channels, i the input channels of one group,
/// and "hw" stands for all spatial axes. A depthwise [1,H,W,O] is hwio as [H,W,1,O].
enum class FilterLayout : uint8_t { oihw, ohwi, hwio };

/// Operands: data [N,C,...] or [N,...,C], a filter, and an optional bias [O]. In every layout an
/// element is one fp64 sum: by channel, within a channel by tap, and then the bias. Padding holds
/// zeros that are multiplied like any other cell.
struct Conv {
  static constexpr std::string_view kName = "conv";
  Windows windows;  // a size may be kUnknown, to take it from the filter
  int64_t groups = 1;
  bool channels_last = false;
  FilterLayout filter = FilterLayout::oihw;

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Terms terms(const Call& call, int64_t element, TermOrder order = {}) const;
};

}  // namespace assay
