#include "harness/passes/builds.h"

#include <algorithm>

namespace assay::gate {

PassRun::State Build::state_of(const std::string& pass) const {
  const auto found = std::ranges::find(trace.passes, pass, &PassRun::name);
  return found == trace.passes.end() ? PassRun::State::off : found->state;
}

Builds::Builds(const Job& job, Backend& backend)
    : job_(job),
      options_(job.verify_options()),
      subject_(backend, job.workload, ""),
      plan_(job.workload.model, subject_),
      reference_(job.workload.model, options_, true) {}

Build Builds::load(const Choice& choice, const std::string& show) {
  job_.tell(fmt::format("compile {}: with {} passes", builds_.size() + 1,
                        choice ? std::to_string(choice->size()) : "all"));
  PassRequest request{.show = show};
  if (choice) request.only.emplace(choice->begin(), choice->end());
  subject_.choose_passes(std::move(request));
  loaded_ = nullptr;
  try {
    subject_.load(plan_.shipped);
    return {subject_.trace(), true};
  } catch (const BackendFailure& failure) {
    return {subject_.trace(), false,
            std::make_shared<Judgement>(
                judgement_of(options_, job_.workload, {.failure = failure.what()}))};
  }
}

const Build& Builds::compiled(const Choice& choice) {
  if (!builds_.contains(choice)) loaded_ = &(builds_[choice] = load(choice));
  return builds_.at(choice);
}

const Judgement& Builds::judged(const Choice& choice) {
  // If neither side can load the model, the fault is the file's.
  if (!compiled(choice).is_loaded && !choice) require_supported(job_.workload.model);
  Build& build = builds_.at(choice);
  // With taps another pass may fire, so equal programs are judged alike only by their outputs.
  for (const auto& [_, other] : builds_) {
    if (build.judgement || depth_ == Depth::nodes || build.trace.digest.empty()) break;
    if (other.trace.digest == build.trace.digest) build.judgement = other.judgement;
  }
  if (build.judgement) return *build.judgement;

  if (loaded_ != &build) load(choice);
  loaded_ = nullptr;
  Findings findings = run_verification(depth_, job_.workload, subject_, reference_, job_.progress);
  if (depth_ == Depth::blame) {
    const auto shows_only_in_taps = [](const TrialResult& trial) {
      return trial.is_wrong() && all_agree(trial.scores);
    };
    const bool fails_only_with_taps = !findings.failure.empty() && !findings.trials.empty();
    depth_ = fails_only_with_taps || std::ranges::any_of(findings.trials, shows_only_in_taps)
                 ? Depth::nodes
                 : Depth::nodes_in_doubt;
  }
  build.judgement =
      std::make_shared<Judgement>(judgement_of(options_, job_.workload, std::move(findings)));
  return *build.judgement;
}

std::vector<FileImage> Builds::shown(const PassSet& choice, const std::string& pass) {
  return load(choice, pass).trace.shown;
}

}  // namespace assay::gate
