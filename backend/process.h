// A child process that cannot outlive its owner, however the owner ends.
//
// The child leads a session of its own and gets a private TMPDIR. A small shell, the keeper, waits
// on a pipe from us, then kills the child's group and removes that folder. The pipe also closes
// when we are killed. PR_SET_PDEATHSIG would not do: it fires when the starting *thread* ends, and
// it reaches neither grandchildren nor files.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace assay {

struct Command {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  // added to our own
};

/// Neither end is inherited by a program that is not handed it.
class Pipe {
 public:
  Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  int reader() const { return reader_; }
  int writer() const { return writer_; }
  void close_writer();

 private:
  int reader_ = -1;
  int writer_ = -1;
};

/// A private temporary folder, and its keeper.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder() { remove(); }

  const std::string& path() const { return path_; }
  /// The keeper kills this process group before it removes the folder. At most once.
  void guard(pid_t group);
  void remove();

 private:
  std::string path_;
  Pipe lifeline_;
  pid_t keeper_ = 0;
};

class Process {
 public:
  /// Throws BackendFailure if the program cannot be started.
  explicit Process(Command command);
  ~Process() { stop(); }

  pid_t id() const { return child_; }

  // Our ends of the child's standard streams. None of them blocks. We also hold the other end of
  // its input, so writing to a dead child never raises SIGPIPE.
  int input() const { return input_.writer(); }
  int output() const { return output_.reader(); }
  int errors() const { return errors_.reader(); }
  void close_input() { input_.close_writer(); }

  struct Ending {
    bool clean;
    std::string text;  // "was killed by SIGSEGV", "exited with status 1"
    int status = -1;   // if it exited
  };
  /// Nothing while the child runs, or once it has been stopped.
  std::optional<Ending> ending();

  /// Kills the child's group and removes its folder. Safe on any thread, and more than once.
  void stop();

 private:
  Pipe input_;
  Pipe output_;
  Pipe errors_;
  ScratchFolder folder_;
  std::mutex mutex_;
  pid_t child_ = 0;
};

}  // namespace assay
