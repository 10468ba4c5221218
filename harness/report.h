// What a job gives back, and the pieces of text that all reports share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

/// The values are the exit statuses.
enum class Verdict : uint8_t { agrees = 0, wrong = 1, failed = 3, inconclusive = 4 };
constexpr int kExitBadInput = 2;

struct Report {
  int exit_status = 0;
  std::string text;  // for people
  std::string json;  // for programs
};

/// For a job that stopped before it had a result. It has no text.
Report error_report(int exit_status, const std::string& message);

/// "agrees": the word in JSON.
std::string to_string(Verdict verdict);
/// "AGREES", in colour if that is on.
std::string headline(Verdict verdict);
void use_colour(bool on);
std::string bold(std::string_view text);

/// Users' text with control characters escaped, so that it cannot drive a terminal.
std::string printable(std::string_view text, bool keep_newlines = false);
/// Users' text as one word of a shell command.
std::string shell_word(std::string_view text);
/// "196,608".
std::string with_commas(int64_t number);
/// "1 node", "2 nodes".
std::string count_of(int64_t number, std::string_view noun);

}  // namespace assay
