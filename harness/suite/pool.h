// Runs cases in parallel, each inside a worker process, so that one which crashes assay, never ends
// or exhausts memory is a result like any other.
#pragma once

#include <memory>

#include "harness/suite/case.h"

namespace assay::suite {

/// Cases are made on request, and results are handed over in the order in which they end.
struct Batch {
  size_t count = 0;
  std::function<SuiteCase(size_t)> case_at;
  std::function<void(size_t, CaseResult)> deliver;
};

struct PoolOptions {
  int jobs = 0;        // 0: one for each core
  int threads = 0;     // of each worker; 0: its share of the cores
  int64_t memory = 0;  // bytes, for all workers and their runners; 0: most of what there is
  std::string program = "/proc/self/exe";  // assay
};

/// Workers, and their runners, stay alive from one batch to the next.
///
/// Cases that name the same resource run in one worker. If memory passes the budget, the largest
/// case is stopped, and runs again when it can be alone.
class WorkerPool {
 public:
  explicit WorkerPool(const PoolOptions& options);
  ~WorkerPool();

  void run(const Batch& batch);

 private:
  class Workers;
  std::unique_ptr<Workers> workers_;
};

struct WorkerOptions {
  /// It hands each case to a worker of its own, for a caller that sets no limits itself.
  bool supervises = false;
  std::string format;  // the `line_format` of a caller that may be another build
  PoolOptions pool;
};
/// `assay suite-worker`: answers each case on standard input with its result.
Report serve_cases(const WorkerOptions& options, const Progress& progress);

}  // namespace assay::suite
