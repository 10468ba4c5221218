#include "harness/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cctype>

namespace assay {
namespace {

std::atomic<bool> colour_is_on = false;

std::string styled(std::string_view style, std::string_view text) {
  return colour_is_on ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

}  // namespace

std::string to_string(Verdict verdict) {
  if (verdict == Verdict::agrees) return "agrees";
  if (verdict == Verdict::wrong) return "wrong";
  return verdict == Verdict::failed ? "failed" : "inconclusive";
}

std::string headline(Verdict verdict) {
  std::string word = to_string(verdict);
  std::transform(word.begin(), word.end(), word.begin(), [](char c) { return std::toupper(c); });
  if (verdict == Verdict::agrees) return styled("1;32", word);
  return styled(verdict == Verdict::inconclusive ? "1;33" : "1;31", word);
}

void use_colour(bool on) { colour_is_on = on; }

std::string bold(std::string_view text) { return styled("1", text); }

std::string printable(std::string_view text, bool keep_newlines) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if ((code >= 0x20 && code != 0x7f) || (keep_newlines && c == '\n')) {
      result += c;
    } else {
      result += fmt::format("\\x{:02x}", code);
    }
  }
  return result;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=.,:/@%").find(c) != std::string::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : printable(text)) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string with_commas(int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string count_of(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

}  // namespace assay
