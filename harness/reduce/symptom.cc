#include "harness/reduce/symptom.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "loader/signature.h"

namespace assay::reducing {
namespace {

constexpr double kClearScore = 8 * kScoreLimit;

bool has_special_value(const Score& score) {
  return !std::isfinite(score.got) || !std::isfinite(score.truth);
}

std::string without_particulars(std::string line) {
  RE2::GlobalReplace(&line, R"([^\s'"(]*/)", "");  // folders
  RE2::GlobalReplace(&line, R"(0x[0-9a-fA-F]+|-?\d+(\.\d+)?(e[-+]?\d+)?)", "#");
  RE2::GlobalReplace(&line, R"(#([ ,x]+#)+)", "#");  // a shape
  RE2::GlobalReplace(&line, R"(^\s+|\s+$)", "");
  return line;
}

/// The line that follows the last frame of a Python traceback, if there is one.
std::string python_exception(const std::vector<std::string>& lines) {
  const auto indent = [](const std::string& line) { return line.find_first_not_of(' '); };
  std::string exception;
  size_t frame = std::string::npos;
  for (const std::string& line : lines) {
    if (RE2::PartialMatch(line, R"(^ *File ".*", line \d+)")) {
      frame = indent(line);
    } else if (frame != std::string::npos && indent(line) < frame) {
      exception = line;
      frame = std::string::npos;
    }
  }
  return exception;
}

}  // namespace

const OutputResult* Symptom::worst_output() const {
  const auto badness = [](const OutputResult& one) {
    return std::pair(!one.score.mismatch.empty(), one.score.agrees() ? 0 : one.score.worst);
  };
  const auto worst = std::ranges::max_element(outputs, {}, badness);
  return worst == outputs.end() || worst->score.agrees() ? nullptr : &*worst;
}

bool is_wrong_alike(const Score& first, const Score& later) {
  if (!first.mismatch.empty() || !later.mismatch.empty()) {
    return first.mismatch.empty() == later.mismatch.empty();
  }
  return has_special_value(first) == has_special_value(later) &&
         later.worst >= std::min(0.75 * first.worst, kClearScore);
}

std::string failure_signature(const std::string& message) {
  std::vector<std::string> lines = split_at(message, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.find_first_not_of(' ') == std::string::npos;
  });
  if (lines.empty()) return "";
  // The first line of an ending has the signal or the status, and the phase.
  const bool is_ending = RE2::PartialMatch(lines[0], "^the (runner|tool|command) ");
  std::string signature = is_ending ? lines[0] : without_particulars(lines[0]);
  std::string words = python_exception(lines);
  if (!is_ending && words.empty()) {
    // What the runtime printed meanwhile is indented, and is no part of its refusal.
    std::erase_if(lines, [](const std::string& line) { return line.starts_with(' '); });
    if (!lines.empty()) words = lines.back();
  }
  // A process that ends itself says why; one that a fault kills leaves only its earlier chatter.
  // A judge's own words may well describe the model.
  const bool has_last_words =
      RE2::PartialMatch(lines[0], "SIGABRT|status 134|^the (runner|tool) exited");
  if (is_ending && words.empty() && has_last_words) words = lines.back();
  return signature + "\n" + without_particulars(words);
}

}  // namespace assay::reducing
