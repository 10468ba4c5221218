#include "harness/suite/outcome.h"

#include <algorithm>
#include <set>

#include "harness/suite/results_file.h"

namespace assay::suite {

Baseline read_baseline(const std::string& path) {
  Baseline baseline;
  if (path.empty()) return baseline;
  read_results(path, [&](CaseResult one) {
    if (one.skipped_of > 0) return;
    baseline[one.id] = {one.model, one.backend, std::move(one.faults), one.is_flaky};
  });
  return baseline;
}

std::string to_string(Status status) {
  constexpr std::array kNames = {"new", "flaky", "known", "fixed", "agrees"};
  return kNames.at(static_cast<size_t>(status));
}

Outcome::Outcome(RunAbout run, std::vector<std::string> ids, const Journal& journal,
                 Baseline expected)
    : about(std::move(run)), vanished(expected), journal_(journal), baseline_(std::move(expected)) {
  std::map<std::string, int> skips_by_model;
  std::map<std::string, bool> has_run;  // by backend
  for (std::string& id : ids) {
    const CaseOutcome one = at(id);
    const CaseResult& result = one.result;
    has_run[result.backend] |= result.skipped_of == 0;
    if (result.skipped_of > 0) {
      if (++skips_by_model[result.model] == result.skipped_of) {
        about.problems.push_back(result.model + ": none of its backends reads its format");
      }
      skipped.push_back(std::move(id));
      continue;
    }
    ++counts_[static_cast<size_t>(one.status)];
    if (one.is_news) exit_status = worse_status(exit_status, result.exit_status);
    vanished.erase(id);
    ids_.push_back(std::move(id));
  }
  for (const auto& [backend, has] : has_run) {
    if (has || about.shard.count > 1) continue;
    about.problems.push_back(backend + ": it reads the format of none of its models");
  }
  if (ids_.empty()) about.problems.emplace_back("no case was run");
  if (!vanished.empty() || !about.problems.empty()) {
    exit_status = worse_status(exit_status, static_cast<int>(Verdict::inconclusive));
  }
}

CaseOutcome Outcome::at(const std::string& id) const {
  CaseOutcome one{journal_.at(id)};
  const CaseResult& result = one.result;
  const auto found = baseline_.find(id);
  const KnownCase known = found == baseline_.end() ? KnownCase() : found->second;
  if (result.faults.empty()) {
    // One good night does not fix a flaky case.
    one.status = known.faults.empty() || known.is_flaky ? Status::agrees : Status::fixed;
    return one;
  }
  const std::set<Fault> known_faults(known.faults.begin(), known.faults.end());
  const auto is_unknown = [&](const Fault& fault) { return !known_faults.contains(fault); };
  const auto first_new = std::ranges::find_if(result.faults, is_unknown);
  one.is_news = first_new != result.faults.end();
  one.status = result.is_flaky ? Status::flaky : one.is_news ? Status::is_new : Status::known;
  one.summary = result.fault_notes.at(one.is_news ? first_new - result.faults.begin() : 0);
  return one;
}

void Outcome::for_each(const std::function<void(const CaseOutcome&)>& visit) const {
  for (const std::string& id : ids_) visit(at(id));
}

}  // namespace assay::suite
