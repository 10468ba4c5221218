// `assay explain`: one element's arithmetic, where the wrong elements lie, and why.
#pragma once

#include "harness/verify.h"

namespace assay {

struct ExplainOptions {
  VerifyOptions verify;
  std::string node;  // "#43", "43" or a name; empty for the first wrong one
  std::string at;    // "TENSOR[INDEX]", "TENSOR" or "[INDEX]"; empty for the worst element
  int terms = 4;     // how many terms of a sum to list
};

/// The exit status is the verdict on what was asked for: the node, or else the model.
Report explain(const ExplainOptions& options, const Progress& progress = {});

}  // namespace assay
