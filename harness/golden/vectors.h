// Computes the vectors of a golden file.
#pragma once

#include "compare/score.h"
#include "harness/golden.h"
#include "store/golden_file.h"

namespace assay {

/// Hands them over one at a time, in the order of `Golden::vectors`.
void compute_vectors(const GoldenOptions& options, const Workload& workload,
                     const Criteria& criteria, const Progress& progress,
                     const std::function<void(const GoldenVector&)>& take);

}  // namespace assay
