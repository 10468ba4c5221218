// The reference's side of a verification: the true values of each trial, and their shadows.
#pragma once

#include <map>

#include "harness/verify/findings.h"
#include "harness/verify/plan.h"

namespace assay {

/// A trial while it is being judged.
struct Trial : TrialResult {
  Tensors trusted;  // the backend's values of `TensorPlan::trusted`
  CarriedState state;
  std::shared_ptr<RegionJudge> judge;  // of the judged tensors; kept while there is doubt
};

class ReferenceRuns {
 public:
  /// `is_reused`: many programs are judged on these cases, so each trial's runs are kept for the
  /// next. The model must outlive this.
  ReferenceRuns(const Model& model, const VerifyOptions& options, bool is_reused = false);

  /// Whole runs are looked for there first. It must be this model's own.
  void use_memory(RunMemory memory) { memory_ = std::move(memory); }

  const Criteria& criteria() const { return criteria_; }
  /// See `NodeCheck`.
  std::vector<bool>& direct() { return direct_; }
  /// Takes the precision that the backend really used, unless one was demanded. True if that
  /// outdates the judges so far.
  bool set_precision(const std::string& precision);

  /// Computes `tensors` from all that is given to the reference: inputs, trusted values and state.
  std::shared_ptr<RegionJudge> judge_for(const std::vector<int>& tensors, const TensorPlan& plan,
                                         const Trial& trial) const;
  /// The same for `plan.judged`, unless it is kept from an earlier program.
  std::shared_ptr<RegionJudge> whole_judge(const TensorPlan& plan, const Trial& trial);
  CarriedState state_after(const TensorPlan& plan, const Trial& trial);

  /// Whether two programs gave the same outputs but for rounding. Needs `is_reused`.
  bool are_alike(const Findings& first, const Findings& second) const;

 private:
  struct Kept {
    std::vector<int> tensors;
    Tensors given;
    std::shared_ptr<RegionJudge> judge;
  };

  /// A digest of all that the trial was given, in this step and, through its state, before.
  std::string history_of(const Trial& trial) const;

  const Model& model_;
  Criteria criteria_;
  std::vector<bool> direct_;
  bool is_reused_;
  bool is_precision_demanded_;
  std::map<std::pair<int, int>, Kept> kept_;  // by case and step
  RunMemory memory_;
  std::map<std::pair<int, int>, std::string> histories_;  // likewise, of the step before
};

}  // namespace assay
