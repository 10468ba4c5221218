#include "kernels/window.h"

#include <algorithm>

namespace assay {

Dim Window::count(Dim input) const {
  constexpr Dim kLimit = Dim{1} << 31;  // keeps every product of two fields within 64 bits
  require(size == kUnknown || (size >= 1 && size < kLimit), "a window has size {}", size);
  require(stride >= 1 && stride < kLimit, "a window has stride {}", stride);
  require(dilation >= 1 && dilation < kLimit, "a window has dilation {}", dilation);
  require(before >= 0 && after >= 0 && before < kLimit && after < kLimit,
          "a window has padding {} and {}", before, after);
  if (input == kUnknown) return kUnknown;
  if (padding != Padding::given) return add_dims(input, stride - 1) / stride;
  if (size == kUnknown) return kUnknown;
  const Dim room = add_dims(input, before + after) - span() + (ceil_mode ? stride - 1 : 0);
  require(room >= -stride, "a window of {} cells does not fit an axis of {}, padded by {} and {}",
          span(), input, before, after);
  if (room < 0) return 0;
  const Dim last = room / stride;
  return ceil_mode && last * stride >= input + before ? last : last + 1;
}

Window Window::placed(Dim input) const {
  if (padding == Padding::given) return *this;
  const Dim total = std::max<Dim>((count(input) - 1) * stride + span() - input, 0);
  const Dim start = padding == Padding::same_upper ? total / 2 : total - total / 2;
  return {size, stride, dilation, start, total - start};
}

std::string to_string(const Windows& windows) {
  std::string text;
  for (const Window& window : windows) {
    if (!text.empty()) text += " x ";
    text += window.size == kUnknown ? "?" : std::to_string(window.size);
    if (window.stride != 1) text += fmt::format(" stride {}", window.stride);
    if (window.dilation != 1) text += fmt::format(" dilation {}", window.dilation);
    if (window.padding != Padding::given) {
      text += window.padding == Padding::same_upper ? " same" : " same-lower";
    } else if (window.before != 0 || window.after != 0) {
      text += fmt::format(" pad {}+{}", window.before, window.after);
    }
    if (window.ceil_mode) text += " ceil";
  }
  return text;
}

}  // namespace assay
