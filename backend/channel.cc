#include "backend/channel.h"

#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <thread>

#include "backend/backend.h"
#include "backend/messages.h"

namespace assay {
namespace {

constexpr size_t kChunkBytes = 1 << 16;
constexpr size_t kPrintedBytes = 2000;
/// How often a wait looks for what no stream shows: an abort, or a death whose pipes live on in a
/// grandchild.
constexpr int kTickMilliseconds = 50;
/// A dying process closes its streams a little before it has a status.
constexpr std::chrono::seconds kTimeToDie(2);

}  // namespace

Channel::Channel(Command command, double timeout_seconds, std::string via)
    : process_(std::move(command)), timeout_seconds_(timeout_seconds), via_(std::move(via)) {}

void Channel::begin(std::string activity) {
  if (!failure_.empty()) throw BackendFailure(failure_);
  activity_ = std::move(activity);
  started_ = Clock::now();
  printed_.clear();
  if (aborted_) fail("was stopped");
}

void Channel::send(const std::vector<Bytes>& pieces) {
  for (const Bytes& piece : pieces) {
    if (piece.size() > 0) outgoing_.push_back(piece);
  }
  write_some();
}

void Channel::write_some() {
  if (outgoing_.empty()) return;
  std::array<iovec, IOV_MAX> parts;
  const size_t count = std::min(outgoing_.size(), parts.size());
  for (size_t i = 0; i < count; ++i) {
    parts[i] = {const_cast<std::byte*>(outgoing_[i].data()), outgoing_[i].size()};
  }
  const ssize_t written = ::writev(process_.input(), parts.data(), static_cast<int>(count));
  if (written < 0) {
    if (errno == EAGAIN || errno == EINTR) return;
    fail(fmt::format("could not be sent its request ({})", std::strerror(errno)));
  }
  for (size_t left = written; left > 0;) {
    std::string_view& first = outgoing_.front().view;
    const size_t taken = std::min(left, first.size());
    first.remove_prefix(taken);
    left -= taken;
    if (first.empty()) outgoing_.pop_front();
  }
}

void Channel::keep_printed(std::string_view text) {
  printed_ += text;
  if (printed_.size() > kPrintedBytes) printed_.replace(0, printed_.size() - kPrintedBytes, "...");
}

void Channel::collect_errors() {
  std::array<char, kChunkBytes> chunk;
  const ssize_t count = ::read(process_.errors(), chunk.data(), chunk.size());
  if (count == 0) errors_open_ = false;
  if (count > 0) keep_printed({chunk.data(), static_cast<size_t>(count)});
}

/// Returns when the runner's output can be read.
void Channel::wait() {
  while (true) {
    if (aborted_) fail("was stopped");
    if (std::chrono::duration<double>(Clock::now() - started_).count() > timeout_seconds_) {
      fail(fmt::format("timed out: it gave no answer in {:g} s", timeout_seconds_));
    }
    std::array<pollfd, 3> streams = {{{outgoing_.empty() ? -1 : process_.input(), POLLOUT},
                                      {process_.output(), POLLIN},
                                      {errors_open_ ? process_.errors() : -1, POLLIN}}};
    const int ready = ::poll(streams.data(), streams.size(), kTickMilliseconds);
    if (streams[0].revents != 0) write_some();
    if (streams[2].revents != 0) collect_errors();
    if (streams[1].revents != 0) return;
    if (ready == 0) {
      // A clean exit may be that of a launcher which has left the runner in the background.
      if (const auto ending = process_.ending(); ending && !ending->clean) fail(ending->text);
    }
  }
}

size_t Channel::read_some(std::span<std::byte> to) {
  while (true) {
    wait();
    const ssize_t count = ::read(process_.output(), to.data(), to.size());
    if (count > 0) return count;
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) fail_at_end_of_output();
  }
}

void Channel::buffer_some() {
  incoming_.erase(0, std::exchange(consumed_, 0));
  std::array<char, kChunkBytes> chunk;
  incoming_.append(chunk.data(), read_some(std::as_writable_bytes(std::span(chunk))));
}

void Channel::skip_past(std::string_view word, size_t limit) {
  size_t found = 0;
  while ((found = incoming_.find(word, consumed_)) == std::string::npos) {
    if (incoming_.size() - consumed_ > limit) {
      fail(fmt::format("wrote {} bytes without '{}'", limit, word));
    }
    const size_t seen = incoming_.size() - consumed_;
    buffer_some();
    // Until the word comes, this may be the usage text of a program that is no runner.
    keep_printed(std::string_view(incoming_).substr(seen));
  }
  printed_.clear();
  consumed_ = found + word.size();
}

std::string Channel::read_line() {
  size_t length = 0;
  while (true) {
    const size_t end = incoming_.find('\n', consumed_ + length);
    length = std::min(end, incoming_.size()) - consumed_;
    if (length > kLongestLine) fail(fmt::format("sent a line of over {} MB", kLongestLine >> 20));
    if (end != std::string::npos) {
      return incoming_.substr(std::exchange(consumed_, end + 1), length);
    }
    buffer_some();
  }
}

void Channel::read(std::span<std::byte> to) {
  size_t done = incoming_.copy(reinterpret_cast<char*>(to.data()), to.size(), consumed_);
  consumed_ += done;
  while (done < to.size()) done += read_some(to.subspan(done));
}

std::string Channel::printed() {
  collect_errors();
  const std::string text = plain_text(printed_);
  return text.empty() ? text : "\n  " + text;
}

void Channel::fail_at_end_of_output() {
  const auto deadline = Clock::now() + kTimeToDie;
  while (!aborted_ && Clock::now() < deadline) {
    if (const auto ending = process_.ending()) fail(ending->text);
    collect_errors();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  fail(aborted_ ? "was stopped" : "closed its output");
}

void Channel::fail(std::string_view what) {
  process_.close_input();
  process_.stop();
  outgoing_.clear();
  std::string route = via_.empty() ? "" : fmt::format(", through '{}'", via_);
  if (!via_.empty() && what.ends_with("status 255")) {
    route += ": the connection failed or was lost, or a signal killed the runner";
  }
  failure_ = fmt::format("the runner {} while {}{}{}", what, activity_, route, printed());
  throw BackendFailure(failure_);
}

void Channel::abort() {
  aborted_ = true;
  process_.stop();
}

}  // namespace assay
