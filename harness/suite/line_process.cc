#include "harness/suite/line_process.h"

#include <unistd.h>

#include <array>

#include "backend/messages.h"

namespace assay::suite {
namespace {

constexpr size_t kLastWordsBytes = 2000;

/// False at the end of the stream.
bool append_available(int stream, std::string& text) {
  std::array<char, 1 << 16> chunk;
  const ssize_t count = ::read(stream, chunk.data(), chunk.size());
  if (count > 0) text.append(chunk.data(), count);
  return count != 0;
}

}  // namespace

void LineProcess::send(const std::string& line) {
  outgoing_ += line + "\n";
  write_some();
}

void LineProcess::write_some() {
  if (outgoing_.empty()) return;
  const ssize_t count = ::write(process_.input(), outgoing_.data(), outgoing_.size());
  if (count > 0) outgoing_.erase(0, count);
}

void LineProcess::watch(std::vector<pollfd>& streams) const {
  // A stream that has ended is always ready, so the wait for the exit status is short.
  streams.push_back({process_.output(), POLLIN});
  if (errors_are_open_) streams.push_back({process_.errors(), POLLIN});
  if (!outgoing_.empty()) streams.push_back({process_.input(), POLLOUT});
}

std::optional<std::string> LineProcess::receive() {
  write_some();
  size_t end = incoming_.find('\n');
  if (end == std::string::npos) {
    is_open_ = append_available(process_.output(), incoming_);
    end = incoming_.find('\n');
  }
  if (end == std::string::npos) {
    errors_are_open_ = append_available(process_.errors(), printed_);
    if (printed_.size() > kLastWordsBytes) printed_.erase(0, printed_.size() - kLastWordsBytes);
    return std::nullopt;
  }
  std::string line = incoming_.substr(0, end);
  incoming_.erase(0, end + 1);
  return line;
}

std::optional<std::string> LineProcess::ending() {
  const auto ending = is_open_ ? std::nullopt : process_.ending();
  if (!ending) return std::nullopt;
  const std::string words = plain_text(printed_);
  return words.empty() ? ending->text : ending->text + "\n  " + words;
}

}  // namespace assay::suite
