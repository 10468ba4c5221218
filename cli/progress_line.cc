#include "cli/progress_line.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

namespace assay {

ProgressLine::ProgressLine() {
  if (::isatty(STDERR_FILENO) != 0) drawer_ = std::thread([this] { draw_until_done(); });
}

ProgressLine::~ProgressLine() {
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  done_changed_.notify_one();
  if (drawer_.joinable()) drawer_.join();
}

void ProgressLine::say(const std::string& text) {
  const std::lock_guard lock(mutex_);
  text_ = text;
}

void ProgressLine::draw_until_done() {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  const auto is_done = [this] { return done_; };
  std::unique_lock lock(mutex_);
  if (done_changed_.wait_for(lock, 700ms, is_done)) return;
  do {
    fmt::print(stderr, "\r\x1b[K{} ({} s)", text_, (std::chrono::steady_clock::now() - start) / 1s);
  } while (!done_changed_.wait_for(lock, 100ms, is_done));
  fmt::print(stderr, "\r\x1b[K");
}

}  // namespace assay
