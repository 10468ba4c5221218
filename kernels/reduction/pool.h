#pragma once

#include "ir/op.h"
#include "kernels/window.h"

namespace assay {

enum class Pooling : uint8_t { max, sum, average };

/// Combines the cells of a window, which has an extent on every axis. Padding holds no cells.
struct Pool {
  static constexpr std::string_view kName = "pool";
  Pooling pooling = Pooling::max;
  Windows windows;
  /// An average divides by the padded cells too, though never by a ceil-mode overhang.
  bool counts_padding = false;
  /// A second result gives the row-major position in x of the first maximum of each window.
  bool with_positions = false;

  std::string attributes() const;
  Traits traits() const { return {.arithmetic = true, .step = with_positions}; }
  Types infer(Operands in) const;
  Tensors eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
