#include "harness/suite/pool.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <filesystem>
#include <numeric>

#include "harness/suite/line_process.h"
#include "harness/suite/machine.h"
#include "harness/suite/result_of.h"

namespace assay::suite {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kTick(100);
constexpr double kShareOfMemory = 0.75;
/// The reference, the runtime and what it has rewritten each hold the weights.
constexpr int64_t kBytesPerModelByte = 4;
/// By then it is not one large case, but too many jobs for the memory, so the worker retires.
constexpr int kMostOverruns = 3;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

int64_t guess_bytes(const SuiteCase& one) {
  std::error_code unknown;
  const auto size = std::filesystem::file_size(
      std::filesystem::path(one.folder) / one.options.workload.model, unknown);
  return unknown ? 0 : kBytesPerModelByte * static_cast<int64_t>(size);
}

}  // namespace

struct Task {
  size_t index = 0;
  int64_t bytes = 0;  // a guess
  bool is_alone = false;
};

struct Worker {
  std::optional<LineProcess> process;
  std::deque<size_t> own;  // the cases of the resources that it holds
  std::optional<Task> task;
  SuiteCase one;
  Clock::time_point started;  // the present run of it
  std::optional<CaseResult> so_far;
  int overruns = 0;  // of the budget, with it as the largest
};

class WorkerPool::Workers {
 public:
  explicit Workers(PoolOptions options)
      : options_(std::move(options)), workers_(options_.jobs > 0 ? options_.jobs : core_count()) {
    if (options_.memory == 0)
      options_.memory = static_cast<int64_t>(kShareOfMemory * memory_limit());
  }

  void run(const Batch& batch) {
    batch_ = &batch;
    for (size_t index = 0; index < batch.count; ++index) {
      const std::string resource = batch.case_at(index).resource;
      (resource.empty() ? anyones_ : holder_of(resource).own).push_back(index);
    }
    Clock::time_point measured = Clock::now();
    for (start_cases(); busy_count() > 0; start_cases()) {
      std::vector<pollfd> streams;
      for (const Worker& worker : workers_) {
        if (worker.task) worker.process->watch(streams);
      }
      ::poll(streams.data(), streams.size(), kTick.count());
      for (Worker& worker : workers_) attend(worker);
      if (Clock::now() < measured + kTick) continue;
      const Clock::time_point before = Clock::now();
      keep_to_budget();
      // On a machine with thousands of processes, measuring is slow.
      measured = Clock::now() + 50 * (Clock::now() - before);
    }
  }

 private:
  Worker& holder_of(const std::string& resource) {
    return workers_[holders_.try_emplace(resource, holders_.size()).first->second %
                    workers_.size()];
  }

  int64_t busy_count() const {
    return std::ranges::count_if(workers_, [](const Worker& one) { return !!one.task; });
  }

  void start_cases() {
    const auto is_alone = [](const Worker& one) { return one.task && one.task->is_alone; };
    if (std::ranges::any_of(workers_, is_alone)) return;
    for (Worker& worker : workers_) {
      std::deque<size_t>& queue = worker.own.empty() ? anyones_ : worker.own;
      const bool is_spare = worker.own.empty() && &worker != workers_.data();
      if (worker.task || queue.empty() || (is_spare && worker.overruns >= kMostOverruns)) continue;
      SuiteCase one = batch_->case_at(queue.front());
      const Task task{queue.front(), guess_bytes(one)};
      int64_t bytes = task.bytes;
      for (const Worker& other : workers_) bytes += other.task ? other.task->bytes : 0;
      if (bytes > options_.memory && busy_count() > 0) return;
      queue.pop_front();
      start(worker, task, std::move(one));
    }
    if (busy_count() > 0 || postponed_.empty()) return;
    for (Worker& worker : workers_) worker.process.reset();
    start(workers_[0], {postponed_.front(), 0, true}, batch_->case_at(postponed_.front()));
    postponed_.pop_front();
  }

  void start(Worker& worker, const Task& task, SuiteCase one) {
    // It may have been killed while it was idle.
    if (worker.process && !worker.process->receive() && worker.process->ending()) {
      worker.process.reset();
    }
    if (!worker.process) {
      const int share = core_count() / static_cast<int>(std::min(workers_.size(), batch_->count));
      const int threads = options_.threads > 0 ? options_.threads : std::max(1, share);
      worker.process.emplace(
          Command{{options_.program, "suite-worker", "--threads", std::to_string(threads)}});
    }
    worker.process->send(encode(one));
    worker.task = task;
    worker.one = std::move(one);
    worker.started = Clock::now();
    worker.so_far.reset();
  }

  void attend(Worker& worker) {
    while (worker.task) {
      const std::optional<std::string> line = worker.process->receive();
      if (!line) break;
      CaseResult result = decode_result(*line);
      if (result.is_final) return finish(worker, std::move(result));
      worker.so_far = std::move(result);
      worker.started = Clock::now();
    }
    if (!worker.task) return;
    if (const std::optional<std::string> ending = worker.process->ending()) {
      // That is how the kernel ends a process when memory runs out.
      if (ending->starts_with("was killed by SIGKILL") && !worker.task->is_alone) {
        return postpone(worker);
      }
      stop(worker, kExitBadInput, "crash", "assay's own process " + *ending);
    } else if (seconds_since(worker.started) > worker.one.time_limit()) {
      stop(worker, static_cast<int>(Verdict::inconclusive), "timeout",
           fmt::format("timed out: assay had no verdict after {:g} s", worker.one.time_limit()));
    }
  }

  void keep_to_budget() {
    std::vector<int> ids;
    for (const Worker& worker : workers_) ids.push_back(worker.process ? worker.process->id() : 0);
    const std::vector<int64_t> bytes = resident_bytes(ids);
    if (std::reduce(bytes.begin(), bytes.end()) <= options_.memory) return;
    Worker& largest = workers_[std::ranges::max_element(bytes) - bytes.begin()];
    ++largest.overruns;
    if (!largest.task) return largest.process.reset();
    if (!largest.task->is_alone) return postpone(largest);
    stop(largest, kExitBadInput, "memory",
         fmt::format("out of memory: alone, it needs more than the {} MB of --memory",
                     with_commas(options_.memory >> 20)));
  }

  void postpone(Worker& worker) {
    postponed_.push_back(worker.task->index);
    worker.task.reset();
    worker.process.reset();
  }

  void stop(Worker& worker, int exit_status, const std::string& how, const std::string& message) {
    worker.process.reset();
    CaseResult result = interrupted_result(worker.one, exit_status, how, message);
    if (worker.so_far && worker.so_far->exit_status != 0) result = std::move(*worker.so_far);
    result.is_final = true;
    result.seconds += seconds_since(worker.started);
    finish(worker, std::move(result));
  }

  void finish(Worker& worker, CaseResult result) {
    batch_->deliver(std::exchange(worker.task, std::nullopt)->index, std::move(result));
  }

  PoolOptions options_;
  std::vector<Worker> workers_;
  std::map<std::string, size_t> holders_;
  const Batch* batch_ = nullptr;
  std::deque<size_t> anyones_;
  std::deque<size_t> postponed_;  // until they can run alone
};

WorkerPool::WorkerPool(const PoolOptions& options) : workers_(std::make_unique<Workers>(options)) {}
WorkerPool::~WorkerPool() = default;
void WorkerPool::run(const Batch& batch) { workers_->run(batch); }

}  // namespace assay::suite
