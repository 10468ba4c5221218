// A whole run held against its baseline: what is new, known, fixed, flaky and gone.
#pragma once

#include <map>

#include "harness/suite/journal.h"
#include "harness/suite/plan.h"

namespace assay::suite {

struct RunAbout {
  std::string suite;
  std::string folder;  // that paths and commands are relative to
  std::string plan;    // a digest of the ids of all shards
  Shard shard;
  std::vector<std::string> problems;  // such as a missing shard; each makes the run inconclusive
  double seconds = 0;
  int64_t resumed = 0;
  int64_t reference_runs = 0;
  int64_t cached_runs = 0;
};

struct KnownCase {
  std::string model;
  std::string backend;
  Faults faults;
  bool is_flaky = false;
};
using Baseline = std::map<std::string, KnownCase>;  // by id
/// Empty if `path` is.
Baseline read_baseline(const std::string& path);

enum class Status : uint8_t { is_new, flaky, known, fixed, agrees };
constexpr size_t kStatusCount = 5;
std::string to_string(Status status);

struct CaseOutcome {
  CaseResult result;
  Status status = Status::agrees;
  bool is_news = false;  // it has a fault that the baseline lacks, so it counts in the exit status
  std::string summary;   // of the first such fault, or else the first
};

class Outcome {
 public:
  /// `ids` are the cases of this run in order, all in the journal, which must outlive this.
  /// `expected` has the baseline's cases that should be among them.
  Outcome(RunAbout about, std::vector<std::string> ids, const Journal& journal, Baseline expected);

  void for_each(const std::function<void(const CaseOutcome&)>& visit) const;
  int64_t count(Status status) const { return counts_[static_cast<size_t>(status)]; }
  int64_t case_count() const { return std::ssize(ids_); }

  RunAbout about;
  int exit_status = 0;
  Baseline vanished;
  std::vector<std::string> skipped;  // ids

  CaseOutcome at(const std::string& id) const;

 private:
  std::vector<std::string> ids_;
  const Journal& journal_;
  Baseline baseline_;
  std::array<int64_t, kStatusCount> counts_{};
};

}  // namespace assay::suite
