#include "backend/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "backend/backend.h"

namespace assay {
namespace {

/// The most that Linux grants without privileges. A transfer switches process once a bufferful.
constexpr int kPipeBytes = 1 << 20;

constexpr const char* kKeeperScript =
    R"(read -r group; read -r _; [ -z "$group" ] || kill -s KILL -- "-$group"; exec rm -rf -- "$1")";

[[noreturn]] void cannot(std::string_view action, int error) {
  throw BackendFailure(fmt::format("cannot {}: {}", action, std::strerror(error)));
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A stream of -1 is /dev/null.
pid_t spawn(Command command, const std::array<int, 3>& streams) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!command.environment.contains(name)) environment.emplace_back(*entry);
  }
  for (const auto& [name, value] : command.environment) {
    environment.push_back(fmt::format("{}={}", name, value));
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    if (streams[stream] < 0) {
      ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    } else {
      ::posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    }
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error =
      ::posix_spawnp(&pid, command.arguments[0].c_str(), &actions, &attributes,
                     pointers_to(command.arguments).data(), pointers_to(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot("start " + command.arguments[0], error);
  return pid;
}

std::string make_private_folder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string folder = parent + "/assay-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    const int error = errno;
    cannot("make a temporary folder in " + parent, error);
  }
  return folder;
}

/// `si_pid` is 0 if there is nothing to report.
siginfo_t wait_for_exit(pid_t pid, int flags) {
  siginfo_t info{};
  while (::waitid(P_PID, pid, &info, WEXITED | flags) != 0 && errno == EINTR) {
  }
  return info;
}

std::string signal_name(int number) {
  const char* name = ::sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) cannot("make a pipe", errno);
  reader_ = ends[0];
  writer_ = ends[1];
}

Pipe::~Pipe() {
  ::close(reader_);
  close_writer();
}

void Pipe::close_writer() {
  if (writer_ >= 0) ::close(std::exchange(writer_, -1));
}

ScratchFolder::ScratchFolder() : path_(make_private_folder()) {
  try {
    keeper_ = spawn({{"/bin/sh", "-c", kKeeperScript, "assay-keeper", path_}},
                    {lifeline_.reader(), -1, -1});
  } catch (...) {
    ::rmdir(path_.c_str());
    throw;
  }
}

void ScratchFolder::guard(pid_t group) { ::dprintf(lifeline_.writer(), "%d\n", group); }

void ScratchFolder::remove() {
  if (keeper_ == 0) return;
  // Closing the pipe is not enough: a fork of this process may hold it too.
  ::dprintf(lifeline_.writer(), "\n\n");
  wait_for_exit(std::exchange(keeper_, 0), 0);
}

Process::Process(Command command) {
  for (const int end : {input(), output(), errors()}) ::fcntl(end, F_SETFL, O_NONBLOCK);
  for (const int end : {input(), output()}) ::fcntl(end, F_SETPIPE_SZ, kPipeBytes);

  command.environment["TMPDIR"] = folder_.path();
  child_ = spawn(std::move(command), {input_.reader(), output_.writer(), errors_.writer()});
  folder_.guard(child_);
  output_.close_writer();
  errors_.close_writer();
}

std::optional<Process::Ending> Process::ending() {
  const std::lock_guard lock(mutex_);
  if (child_ == 0) return std::nullopt;
  const siginfo_t info = wait_for_exit(child_, WNOHANG | WNOWAIT);
  if (info.si_pid == 0) return std::nullopt;
  const int status = info.si_status;
  if (info.si_code != CLD_EXITED) return Ending{false, "was killed by " + signal_name(status)};
  std::string text = fmt::format("exited with status {}", status);
  if (status > 128 && status <= 128 + SIGSYS) {
    text += fmt::format(", which a shell gives for {}", signal_name(status - 128));
  }
  return Ending{status == 0, text, status};
}

void Process::stop() {
  const std::lock_guard lock(mutex_);
  if (child_ != 0) {
    ::kill(-child_, SIGKILL);
    // Not reaped until the keeper is done, so that the group's number cannot pass to another.
    wait_for_exit(child_, WNOWAIT);
  }
  folder_.remove();
  if (child_ != 0) wait_for_exit(std::exchange(child_, 0), 0);
}

}  // namespace assay
