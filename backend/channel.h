// Bytes to and from a runner, under a time limit.
//
// Every wait serves all three of the runner's streams, so no order of its reads and writes can
// deadlock us. Any failure stops the runner and throws BackendFailure, with the end of what it
// printed; every later request fails in the same words.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <span>
#include <string>

#include "backend/process.h"
#include "ir/bytes.h"

namespace assay {

class Channel {
 public:
  /// The longest line that a runner may send: room for some 200,000 tensors.
  static constexpr size_t kLongestLine = 32 << 20;

  /// `via` is named in failures.
  Channel(Command command, double timeout_seconds, std::string via = "");

  /// Starts the clock of a request. `activity` ends the sentence "... while".
  void begin(std::string activity);
  void set_timeout(double seconds) { timeout_seconds_ = seconds; }
  /// Stops the clock for as long as `work` takes.
  template <class Work>
  void off_the_clock(Work&& work) {
    const auto before = Clock::now();
    work();
    started_ += Clock::now() - before;
  }

  /// Queues `pieces`, and writes as much as the pipe takes now. Later reads write the rest.
  void send(const std::vector<Bytes>& pieces);
  /// Whether the runner has been handed all that was sent.
  bool is_flushed() const { return outgoing_.empty(); }

  /// Skips to just after `word`, which must come within `limit` bytes.
  void skip_past(std::string_view word, size_t limit);
  /// Without its newline.
  std::string read_line();
  void read(std::span<std::byte> to);

  /// The end of what the runner printed during this request, as indented lines of plain text.
  std::string printed();
  /// `what` ends the sentence "the runner ...".
  [[noreturn]] void fail(std::string_view what);
  /// Safe on any thread.
  void abort();
  bool has_ended() const { return aborted_ || !failure_.empty(); }

 private:
  using Clock = std::chrono::steady_clock;

  void write_some();
  size_t read_some(std::span<std::byte> to);
  void buffer_some();
  void collect_errors();
  void keep_printed(std::string_view text);
  void wait();
  [[noreturn]] void fail_at_end_of_output();

  Process process_;
  double timeout_seconds_;
  std::string via_;
  Clock::time_point started_;
  std::string activity_;
  std::deque<Bytes> outgoing_;
  std::string incoming_;
  size_t consumed_ = 0;  // of `incoming_`
  std::string printed_;
  bool errors_open_ = true;
  std::string failure_;
  std::atomic<bool> aborted_ = false;
};

}  // namespace assay
