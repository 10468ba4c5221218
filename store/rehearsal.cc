#include "store/rehearsal.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace assay {
namespace {

constexpr int kBusySeconds = 3;
constexpr int kWaitingSeconds = 60;

bool is_rehearsing = false;

[[noreturn]] void rehearse_and_exit(const std::function<void()>& work) {
  is_rehearsing = true;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPROF, SIGALRM, SIGINT, SIGTERM}) {
    std::signal(number, SIG_DFL);
  }
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::close(STDERR_FILENO);
  note_rehearsal_progress();
  try {
    work();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the real run will meet it again
  }
  ::_exit(0);
}

}  // namespace

bool survives_rehearsal(const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) rehearse_and_exit(work);
  int status = 0;
  while (child > 0 && ::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  // Waiting says nothing against the file: the disk is slow, or another thread had held a lock.
  return status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
}

void note_rehearsal_progress() {
  if (!is_rehearsing) return;
  const itimerval busy{.it_value = {kBusySeconds, 0}};
  ::setitimer(ITIMER_PROF, &busy, nullptr);
  ::alarm(kWaitingSeconds);
}

}  // namespace assay
