// Judges recorded results by the bounds of a golden file alone.
#pragma once

#include "harness/check.h"
#include "store/golden_file.h"

namespace assay {

struct BoundsVerdict {
  Report report;
  size_t wrong_layers = 0;
};

/// `golden` must have been read with its layers.
BoundsVerdict check_by_bounds(const CheckOptions& options, const Golden& golden);

}  // namespace assay
