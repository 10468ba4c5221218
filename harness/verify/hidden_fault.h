// Faults that taps hide. If the outputs are wrong and no node is, a tap blocked a faulty rewrite.
//
// Bisection finds the few taps that cure the outputs. A region then grows from each, through the
// neighbours that would cure them in its place.
#pragma once

#include "harness/verify/reference_runs.h"

namespace assay {

/// Fills `hidden` of the first wrong trial, if that still has its judge.
void locate_hidden_fault(const Model& model, const TensorPlan& plan, Subject& subject,
                         ReferenceRuns& reference, std::vector<Trial>& trials,
                         const Progress& progress);

}  // namespace assay
