// A low and a high bound for each element, for results that will be judged without the model.
//
// They hold what the verdict would allow once it had spent all its effort. Bounds of NaN ask for
// NaN, and bounds that span the whole type leave an element open, to NaN too.
#pragma once

#include <vector>

#include "compare/carried_state.h"
#include "compare/score.h"

namespace assay {

struct Expectation {
  Tensor value;
  /// In the type of `value`, or f32 for floats of under 16 bits, most of which have no infinity.
  Tensor low;
  Tensor high;
  /// Honest roundings of quantized arithmetic drift apart, so the bounds are too wide to show that
  /// any other result than `value` is right.
  bool drifts = false;
};

/// For each result of `region`. With `is_direct`, no convolution may use a fast algorithm.
std::vector<Expectation> expectations(const Graph& graph, const Region& region,
                                      const Tensors& inputs, const Criteria& criteria,
                                      const CarriedState& state, bool is_direct);

/// An element at its bound scores the limit.
Score score_by_bounds(const Expectation& expected, const Tensor& got);

}  // namespace assay
