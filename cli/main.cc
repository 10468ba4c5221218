#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "backend/backend.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "kernels/instruction_set.h"
#include "kernels/parallel.h"
#include "loader/custom/definitions.h"
#include "store/atomic_file.h"

namespace assay {
namespace {

void leave_nothing_behind(int signal) {
  remove_unfinished_files();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Tensors come and go by the megabyte, and fresh pages from the kernel cost more than most
/// operators do. So freed memory is kept for the next tensor, and the heap starts on huge pages.
void prepare_heap() {
  constexpr intptr_t kHugePage = 2 << 20;
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
  ::mallopt(M_TOP_PAD, 62 << 20);
  char* const old_end = static_cast<char*>(::sbrk(0));
  void* volatile growth = std::malloc(kHugePage);
  ::madvise(old_end, static_cast<char*>(::sbrk(0)) - old_end, MADV_HUGEPAGE);
  std::free(growth);
  ::mallopt(M_TOP_PAD, kHugePage);
}

void prepare_process(const Invocation& invocation) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, leave_nothing_behind) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  prepare_heap();
  set_thread_limit(invocation.threads);
  use_instruction_set(environment("ASSAY_ISA"));
  use_colour(::isatty(STDOUT_FILENO) != 0 && environment("NO_COLOR").empty() &&
             environment("TERM") != "dumb");
}

Report do_job(const Invocation& invocation) {
  const auto stopped = [](int status, const std::string& message) {
    fmt::print(stderr, "assay: {}\n", printable(message, true));
    return error_report(status, message);
  };
  try {
    prepare_process(invocation);
    custom::define(invocation.custom_models, invocation.plugins);
    ProgressLine line;
    return invocation.job([&](const std::string& text) { line.say(text); });
  } catch (const BackendFailure& failure) {
    return stopped(static_cast<int>(Verdict::failed), failure.what());
  } catch (const InternalError& error) {
    return stopped(kExitBadInput,
                   fmt::format("internal error, please report it: {}", error.what()));
  } catch (const std::bad_alloc&) {
    return stopped(kExitBadInput, "out of memory");
  } catch (const std::exception& error) {
    return stopped(kExitBadInput, error.what());
  }
}

void deliver(const Report& report, const std::string& json_path) {
  // A verdict stays visible beside JSON on standard output.
  const bool json_is_printed = json_path == "-";
  if (!json_is_printed || report.exit_status != 0) {
    fmt::print(json_is_printed ? stderr : stdout, "{}", report.text);
  }
  if (json_is_printed) {
    fmt::print("{}", report.json);
  } else if (!json_path.empty()) {
    write_file(json_path, report.json);
  }
  require(std::fflush(stdout) == 0, "cannot write to standard output");
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) try {
  const assay::Invocation invocation = assay::parse_arguments(argc, argv);
  if (invocation.exit_status) return *invocation.exit_status;
  const assay::Report report = assay::do_job(invocation);
  assay::deliver(report, invocation.json);
  return report.exit_status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "assay: %s\n", error.what());
  return assay::kExitBadInput;
}
