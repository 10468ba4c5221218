#include "harness/suite.h"

#include <chrono>
#include <filesystem>

#include "harness/digest.h"
#include "harness/reference_cache.h"
#include "harness/suite/cluster.h"
#include "harness/suite/publish.h"

namespace assay {
namespace suite {
namespace {

namespace fs = std::filesystem;

SuiteCase anchored(SuiteCase defaults) {
  BackendOptions& backend = defaults.options.backend;
  if (backend.via.empty() && fs::exists(backend.python))
    backend.python = fs::absolute(backend.python);
  if (!defaults.cache.empty()) defaults.cache = fs::absolute(defaults.cache);
  return defaults;
}

class SuiteRun {
 public:
  SuiteRun(const SuiteOptions& options, const Progress& progress)
      : options_(options),
        progress_(progress),
        shard_(parse_shard(options.shard)),
        baseline_(read_baseline(options.reports.baseline)),
        plan_(plan_suite({options.suite, options.reports.out, anchored(options.defaults),
                          options.backends, shard_.count})),
        folder_(fs::canonical(plan_.folder)),
        journal_(options.reports.out, !options.is_fresh),
        out_(fs::canonical(options.reports.out)),
        about_{options.suite, plan_.folder, "", shard_} {}

  Report run() {
    clear_summaries(options_.reports);
    take_shard();
    const Batch batch{mine_.size(), [&](size_t index) { return case_at(index); },
                      [&](size_t index, CaseResult result) { record(index, std::move(result)); }};
    if (options_.scheduler.empty()) {
      WorkerPool(options_.pool).run(batch);
    } else {
      run_on_cluster(options_.scheduler, options_.pool, batch);
    }
    ReferenceCache(options_.defaults.cache, options_.defaults.cache_bytes).trim();
    std::vector<std::string> ids;
    for (const size_t position : mine_) ids.push_back(std::move(plan_.cases[position].id));
    plan_ = {};
    about_.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
    Report report =
        publish(options_.reports, {about_, std::move(ids), journal_, std::move(baseline_)});
    journal_.remove();
    return report;
  }

 private:
  /// A case of the baseline that is in no shard has vanished, and each shard says so.
  void take_shard() {
    Digest all;
    for (size_t position = 0; position < plan_.cases.size(); ++position) {
      PlannedCase& one = plan_.cases[position];
      all.add(one.id);
      if (one.shard == shard_.index) {
        mine_.push_back(position);
      } else {
        baseline_.erase(one.id);
      }
    }
    about_.plan = all.hex();
  }

  SuiteCase case_at(size_t index) const {
    SuiteCase one = plan_.cases[mine_[index]].whole();
    one.folder = folder_;
    one.keep = out_ + "/" + tensors_path(one.id);
    if (journal_.has(one.id)) {
      const CaseResult earlier = journal_.at(one.id);
      if (!earlier.has_tensors || fs::exists(one.keep)) one.earlier_stamp = earlier.stamp;
    }
    return one;
  }

  void record(size_t index, CaseResult result) {
    const PlannedCase& planned = plan_.cases[mine_[index]];
    if (result.is_unchanged) {
      ++about_.resumed;
      result = journal_.at(planned.id);
    } else {
      about_.reference_runs += result.reference_runs;
      about_.cached_runs += result.cached_runs;
    }
    result.position = static_cast<int>(mine_[index]);
    if (result.skipped_of > 0) result.skipped_of = planned.model_cases;
    journal_.add(result);
    ++done_;
    if (result.exit_status != 0) ++failing_;
    if (progress_) {
      progress_(fmt::format("{} of {} cases, {} failing", done_, mine_.size(), failing_));
    }
  }

  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  const SuiteOptions& options_;
  const Progress& progress_;
  Shard shard_;
  Baseline baseline_;
  Plan plan_;
  std::string folder_;
  Journal journal_;
  std::string out_;
  RunAbout about_;
  std::vector<size_t> mine_;  // positions in the plan
  size_t done_ = 0;
  size_t failing_ = 0;
};

}  // namespace
}  // namespace suite

Report run_suite(const SuiteOptions& options, const Progress& progress) {
  return suite::SuiteRun(options, progress).run();
}

}  // namespace assay
