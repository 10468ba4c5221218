// The wrong tensor that a report is about, and what can be said of its cause.
#pragma once

#include "harness/explain/trace.h"
#include "harness/verify/summary.h"

namespace assay {

/// A tensor, the backend's value of it, and all that it was computed from.
struct Evidence {
  const TrialResult* trial = nullptr;
  int tensor = kNone;
  diagnosis::Known known;
  Tensor got;
  Score score;
  bool is_whole_model = false;  // it is an output, and `known` holds the model's inputs
};

/// Nothing if the fault's tensors were not kept.
std::optional<Evidence> evidence_of(const Blame& blame);
/// Of the first wrong node or, if no node shows the fault, of the first wrong output.
std::optional<Evidence> first_evidence(const Model& model, const Findings& findings,
                                       const Summary& summary);

/// Nothing if the reference cannot compute the tensor from what is known, or, with `most_steps`, if
/// a whole model is longer than that.
std::optional<diagnosis::Trace> trace_of(const Model& model, const Evidence& evidence,
                                         const Criteria& criteria, size_t most_steps = SIZE_MAX);

/// Sets `Summary::diagnosis`, with little effort.
void diagnose_first_fault(const Model& model, const Findings& findings, Summary& summary);

}  // namespace assay
