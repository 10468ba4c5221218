// `assay check`: judges results that were made anywhere against a golden file.
#pragma once

#include "harness/report.h"
#include "harness/workload.h"

namespace assay {

struct CheckOptions {
  std::string golden;
  std::string results;
  /// For a golden file that does not embed its model. The hash must be the recorded one.
  std::string model;
  std::string weights;
  std::string precision;  // empty: the golden file's
  /// Each result was computed from the stored inputs of its layer, and not in one run of the model.
  bool layers = false;
  bool bounds_only = false;   // even if the model is there
  bool with_figures = false;  // as in `VerifyOptions`, if the model is the judge
};

Report check(const CheckOptions& options, const Progress& progress = {});

}  // namespace assay
