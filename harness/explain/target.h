// Which tensor and element `assay explain` was asked about, and the backend's values around it.
#pragma once

#include "harness/explain.h"
#include "harness/subject.h"
#include "harness/verify/faults.h"

namespace assay::diagnosis {

struct Target {
  int node = kNone;
  int tensor = kNone;  // none unless it was named
  std::optional<std::string> index;
};

/// In `Model::nodes`: by its name, by "#86", or by the name of one of its results.
int node_named(const Model& model, const std::string& name);

Target target_of(const Model& model, const ExplainOptions& options);

/// Runs the backend for one tensor and the taps that it is computed from. `got` is absent if the
/// backend has no such tensor.
Evidence tap_evidence(const Model& model, const Findings& findings, const TrialResult& trial,
                      int tensor, Subject& subject);

}  // namespace assay::diagnosis
