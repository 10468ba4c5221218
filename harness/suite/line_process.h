// A child process that is sent lines and answers with lines.
#pragma once

#include <poll.h>

#include <optional>

#include "backend/process.h"

namespace assay::suite {

/// Nothing here blocks.
class LineProcess {
 public:
  explicit LineProcess(Command command) : process_(std::move(command)) {}

  int id() const { return process_.id(); }
  void send(const std::string& line);
  bool is_flushed() const { return outgoing_.empty(); }
  /// Adds what `poll` should wait for.
  void watch(std::vector<pollfd>& streams) const;

  /// Moves bytes both ways, and gives the next whole line if there is one.
  std::optional<std::string> receive();
  /// Once it has ended and `receive` has nothing more: "was killed by SIGSEGV", and its last words.
  std::optional<std::string> ending();

 private:
  void write_some();

  Process process_;
  std::string outgoing_;
  std::string incoming_;
  std::string printed_;
  bool is_open_ = true;
  bool errors_are_open_ = true;
};

}  // namespace assay::suite
