// Products of float activations and quantized weights. A runtime quantizes the activations to 8
// bits on every call, sums exactly, and scales the sums back.
#pragma once

#include <cmath>

#include "kernels/fixed/rounded.h"

namespace assay {

struct Hybrid {
  /// A convolution or matrix product without bias, whose result has its channels last.
  OpPtr product;
  /// Of the weights: one for all, or one for each channel of the result.
  std::vector<float> scales;
  /// The activations that share a scale: each row of the last axis, or else each batch.
  bool by_rows = true;
  /// Their range is spread over all 256 values. Otherwise their largest magnitude becomes 127.
  bool asymmetric = false;
  /// A sum meets the weights' scale first, and not the product of both scales.
  bool scales_in_turn = false;
  float low = -HUGE_VALF;
  float high = HUGE_VALF;
};

/// Operands: f32 activations, weights, and an optional f32 bias for each channel. The weights are
/// integers, or floats if they have too many scales for `scales`.
Rounded hybrid_product(const Hybrid& how);

}  // namespace assay
