#include "harness/verify/reference_runs.h"

#include <algorithm>

#include "harness/digest.h"

namespace assay {
namespace {

ValueIds value_ids_of(const Model& model, const std::vector<int>& tensors) {
  ValueIds values;
  for (const int tensor : tensors) values.push_back(model.tensors[tensor].value);
  return values;
}

Tensors given_in(const Trial& trial) {
  Tensors given = trial.inputs;
  given.insert(given.end(), trial.trusted.begin(), trial.trusted.end());
  std::ranges::copy(trial.state.values(), std::back_inserter(given));
  return given;
}

}  // namespace

ReferenceRuns::ReferenceRuns(const Model& model, const VerifyOptions& options, bool is_reused)
    : model_(model),
      direct_(model.graph.nodes.size()),
      is_reused_(is_reused),
      is_precision_demanded_(!options.backend.precision.empty()) {
  criteria_.precision = Precision::named(options.backend.precision);
  if (options.atol || options.rtol) {
    criteria_.tolerance = {options.atol.value_or(0), options.rtol.value_or(0)};
  }
  criteria_.is_rounding_demanded = !options.workload.rounding.empty();
  criteria_.names_lower_precision = !is_reused && !criteria_.tolerance;
}

bool ReferenceRuns::set_precision(const std::string& precision) {
  const Precision real = Precision::named(precision);
  if (is_precision_demanded_ || std::exchange(criteria_.precision, real) == real) return false;
  kept_.clear();
  return true;
}

std::shared_ptr<RegionJudge> ReferenceRuns::judge_for(const std::vector<int>& tensors,
                                                      const TensorPlan& plan,
                                                      const Trial& trial) const {
  ValueIds given = value_ids_of(model_, joined(model_.inputs, plan.trusted));
  for (const StateSlot& slot : model_.state) given.push_back(slot.before);
  const Region region = slice(model_.graph, value_ids_of(model_, tensors), given);
  RunMemory memory;
  if (memory_) {
    const std::string prefix = Digest().add(history_of(trial)).add(tensors).add(given).hex();
    memory = [all = memory_, prefix](const std::string& name, const auto& compute) {
      return all(prefix + name, compute);
    };
  }
  return at_place(model_.path, [&] {
    return std::make_shared<RegionJudge>(model_.graph, region, given_in(trial), criteria_, &direct_,
                                         trial.state, memory);
  });
}

std::shared_ptr<RegionJudge> ReferenceRuns::whole_judge(const TensorPlan& plan,
                                                        const Trial& trial) {
  if (!is_reused_) return judge_for(plan.judged, plan, trial);
  Kept& kept = kept_[{trial.case_index, trial.step}];
  Tensors given = given_in(trial);
  // Carried and trusted values come from the program, so they may differ.
  if (!kept.judge || kept.tensors != plan.judged ||
      !std::ranges::equal(kept.given, given, identical)) {
    kept = {plan.judged, std::move(given), judge_for(plan.judged, plan, trial)};
  }
  return kept.judge;
}

std::string ReferenceRuns::history_of(const Trial& trial) const {
  const auto before = histories_.find({trial.case_index, trial.step});
  return Digest().add(before == histories_.end() ? "" : before->second).add(given_in(trial)).hex();
}

CarriedState ReferenceRuns::state_after(const TensorPlan& plan, const Trial& trial) {
  if (memory_ && !model_.state.empty()) {
    histories_[{trial.case_index, trial.step + 1}] = history_of(trial);
  }
  const ValueIds given = value_ids_of(model_, joined(model_.inputs, plan.trusted));
  const auto known = [&](ValueId id) {
    const size_t i = std::ranges::find(given, id) - given.begin();
    if (i == given.size()) return Tensor();
    return i < trial.inputs.size() ? trial.inputs[i] : trial.trusted[i - trial.inputs.size()];
  };
  return at_place(model_.path, [&] { return trial.state.next(known); });
}

bool ReferenceRuns::are_alike(const Findings& first, const Findings& second) const {
  const auto is_alike = [&](const TrialResult& a, const TrialResult& b) {
    if (std::ranges::equal(a.got, b.got, identical)) return true;
    const auto kept = kept_.find({a.case_index, a.step});
    return kept != kept_.end() && std::ranges::all_of(a.got, &Tensor::operator bool) &&
           all_agree(kept->second.judge->scores(a.got, b.got));
  };
  return !first.trials.empty() && std::ranges::equal(first.trials, second.trials, is_alike);
}

}  // namespace assay
