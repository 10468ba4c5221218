// Pooling over the bins of boxes.
#pragma once

#include "ir/op.h"

namespace assay {

enum class RoiMethod : uint8_t {
  average,        // of bilinear samples on a grid in each bin
  largest_share,  // the largest of the weighted cells that make up those samples, as in ONNX
  largest_cell,   // of the whole cells that a bin touches, once the box is rounded to cells
};

/// Operands: x [batch, channels, height, width]; boxes [n, 4] as left, top, right, bottom; and the
/// image of each box, [n]. Gives [n, channels, rows, columns]. An empty bin gives 0.
struct RoiPool {
  static constexpr std::string_view kName = "roi_pool";
  RoiMethod method = RoiMethod::average;
  Dim rows = 1;
  Dim columns = 1;
  double scale = 1;  // from the units of the boxes to cells
  Dim samples = 0;   // on each axis of a bin; 0 means its size in cells, rounded up
  /// Cell i is centred on i + 1/2. Otherwise it is on i, and a box is at least one cell wide.
  bool half_pixel = true;

  std::string attributes() const;
  static Traits traits() { return {.arithmetic = true, .step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
