// Judges cases in this process, one after another, on runners that stay alive.
#pragma once

#include "harness/live_backends.h"
#include "harness/reference_cache.h"
#include "harness/suite/stamp.h"

namespace assay::suite {

/// It has no time limit on the reference and no guard on memory: `WorkerPool` adds those.
class CaseJudge {
 public:
  /// Hears the result so far, each time that the case is about to be run again.
  using Interim = std::function<void(const CaseResult&)>;

  /// Whatever goes wrong is a result. Paths are relative to the working directory.
  ///
  /// A case that does not agree is run again on a fresh runner, and is flaky if the two differ by
  /// more than rounding.
  CaseResult judge(const SuiteCase& planned, const Interim& interim = {});

 private:
  LiveBackends backends_;
  Stamper stamper_;
  std::map<std::pair<std::string, int64_t>, ReferenceCache> caches_;
};

}  // namespace assay::suite
