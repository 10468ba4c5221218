// Which tensors a verification asks the backend for. All are in `Model::tensors`.
#pragma once

#include "harness/subject.h"

namespace assay {

struct TensorPlan {
  /// Throws Unsupported if a node can be neither computed nor taken from the backend.
  TensorPlan(const Model& model, const Subject& subject);

  std::vector<int> taps;           // all that can be tapped, in order
  std::vector<int> trusted_nodes;  // opaque and random ones
  std::vector<int> trusted;        // their results, which are taken from the backend
  std::vector<int> judged;         // the outputs, then the operands of the trusted nodes
  std::vector<int> shipped;        // all that the untouched run gives: `judged`, then `trusted`
};

/// The taps without the integers that are quantized only to be dequantized again. A compiler reads
/// such a pair as a hint, and may pick other kernels when a tap splits it.
std::vector<int> taps_outside_pairs(const Model& model, const TensorPlan& plan);

/// `first`, then those of `second` that are not yet there.
std::vector<int> joined(std::vector<int> first, const std::vector<int>& second);

}  // namespace assay
