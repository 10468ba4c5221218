// `assay equiv`: whether two models, in any two formats, compute the same. Both run on the
// reference, so no runtime is involved.
#pragma once

#include "harness/verify.h"

namespace assay {

struct EquivOptions {
  VerifyOptions verify;    // `against` is the other model; of `backend`, only the precision counts
  bool structure = false;  // compare the canonical graphs in place of the values
};

Report equiv(const EquivOptions& options, const Progress& progress = {});

}  // namespace assay
