// What the page draws of a verification. Its size is bounded, however large the model.
#pragma once

#include "harness/json.h"
#include "harness/verify/summary.h"

namespace assay::page {

/// The score along the graph and, for the first few faults, their neighbours and their error.
Json figures_json(const Model& model, const Findings& findings, const Summary& summary);

/// A heat map, a histogram and the worst elements. Null if the two cannot be subtracted.
Json error_json(const Tensor& truth, const Tensor& got, const Score& score);

}  // namespace assay::page
