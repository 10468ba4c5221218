// Judges files that were made from a model. Both run on the reference, so no runtime is involved,
// and the model runs only once however many files there are.
#pragma once

#include "harness/passes/judgement.h"
#include "harness/verify/reference_runs.h"

namespace assay {

class RewriteJudge {
 public:
  /// Only the tolerance and the workload of `options` are read. `workload` must outlive the judge.
  /// Throws Unsupported if assay cannot compute the model.
  RewriteJudge(VerifyOptions options, const Workload& workload);

  /// A file is also wrong if it declares a type or shape that is untrue, unless the model did so
  /// too. One that breaks its format's rules has failed, and one that assay cannot compute is
  /// inconclusive.
  Judgement judge(const std::string& path);

 private:
  std::vector<std::string> new_contradictions(const LoadedModel& rewritten) const;

  VerifyOptions options_;
  const Workload& workload_;
  std::unique_ptr<Backend> backend_;
  ReferenceRuns reference_;
};

/// The inputs of `other`, from those of the workload's model.
Tensors inputs_for(const Model& other, const Workload& workload, const Tensors& inputs);

}  // namespace assay
