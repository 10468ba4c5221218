// A window sliding along one axis: the geometry that convolution and pooling share.
#pragma once

#include <string>
#include <vector>

#include "ir/shape.h"

namespace assay {

enum class Padding : uint8_t {
  given,
  same_upper,  // ceil(size / stride) results, with an odd cell of padding at the end
  same_lower,
};

struct Window {
  Dim size = 1;
  Dim stride = 1;
  Dim dilation = 1;
  Dim before = 0;
  Dim after = 0;
  Padding padding = Padding::given;
  /// Keep a last window that overhangs the padding, unless it would start outside the input.
  bool ceil_mode = false;

  /// Cells from the first tap to the last.
  Dim span() const { return (size - 1) * dilation + 1; }
  /// The number of positions, after checking the fields. Unknown if `input` or `size` is.
  Dim count(Dim input) const;
  /// The same window with its padding spelled out for a known input size.
  Window placed(Dim input) const;
};
using Windows = std::vector<Window>;

std::string to_string(const Windows& windows);

}  // namespace assay
