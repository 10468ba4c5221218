// From the precision of a backend and the type of a value to the roundoffs of a noise rule.
#pragma once

#include <algorithm>

#include "ir/graph.h"

namespace assay {

struct Precision {
  /// What the backend computes float32 tensors in. Other types are taken as declared.
  DType float32_as = DType::f32;

  DType type_for(DType declared) const { return declared == DType::f32 ? float32_as : declared; }

  /// In double the reference errs as much as the backend does, so the roundoff counts twice.
  double roundoff_for(DType declared) const {
    return unit_roundoff(type_for(declared)) * (declared == DType::f64 ? 2 : 1);
  }

  /// Sums of half-precision terms accumulate in float32.
  Noise noise_for(const Graph& graph, const Node& node) const {
    const DType declared = graph.values[node.outputs[0]].nominal;
    const double u = roundoff_for(declared);
    return {.type = type_for(declared),
            .store = u,
            .accumulate = std::min(u, unit_roundoff(DType::f32)),
            .then_scaled = node.then_scaled,
            .on_constants = node.on_constants};
  }
};

}  // namespace assay
