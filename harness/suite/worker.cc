#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "harness/suite/judge.h"
#include "harness/suite/pool.h"

namespace assay::suite {
namespace {

/// Cases run in their suite's folder, where a relative path from the environment means nothing.
void anchor_python() {
  const char* python = std::getenv("ASSAY_PYTHON");
  if (python == nullptr || !std::filesystem::exists(python)) return;
  ::setenv("ASSAY_PYTHON", std::filesystem::absolute(python).c_str(), 1);
}

/// A Dask worker that is killed cannot end us, and its case must not go on holding a board.
void exit_on_hangup() {
  pollfd input{STDIN_FILENO, 0};
  while (::poll(&input, 1, -1) <= 0) continue;
  ::_exit(0);
}

}  // namespace

Report serve_cases(const WorkerOptions& options, const Progress& /*progress*/) {
  require(options.format.empty() || options.format == line_format(),
          "this machine has another version of assay than the one that runs the suite");
  // Whatever a library or an installer prints stays out of the answers.
  const int answers = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto answer = [&](const CaseResult& result) {
    ::dprintf(answers, "%s\n", encode(result).c_str());
  };
  // If memory runs out, the kernel is to take a worker or its runner, and never the whole suite.
  if (!options.supervises) std::ofstream("/proc/self/oom_score_adj") << 1000;
  anchor_python();
  std::ios::sync_with_stdio(false);

  std::optional<WorkerPool> pool;
  if (options.supervises) {
    pool.emplace(options.pool);
    std::thread(exit_on_hangup).detach();
  }
  CaseJudge judge;
  for (std::string line; std::getline(std::cin, line);) {
    SuiteCase one = decode_case(line);
    if (pool) {
      pool->run({1, [&](size_t) { return one; },
                 [&](size_t, const CaseResult& result) { answer(result); }});
      continue;
    }
    if (!one.folder.empty() && ::chdir(one.folder.c_str()) != 0) {
      one.problem = one.folder + ": this machine has no such folder";
    }
    answer(judge.judge(one, [&](CaseResult so_far) {
      so_far.is_final = false;
      answer(so_far);
    }));
  }
  return {};
}

}  // namespace assay::suite
