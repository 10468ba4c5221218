// Operators on strings, which hold UTF-8.
#pragma once

#include "ir/op.h"

namespace assay {

/// Each string of the first operand followed by that of the second. They broadcast.
struct StringJoin {
  static constexpr std::string_view kName = "string_join";

  static Traits traits() { return {.elementwise = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

enum class LetterCase : uint8_t { unchanged, lower, upper };

/// Drops the stop words from a row [C] or [1,C], and changes the case of the rest, letter by
/// letter. If nothing is left, the row holds one empty string.
struct StringNormalize {
  static constexpr std::string_view kName = "string_normalize";
  std::vector<std::string> stop_words;
  bool matches_case = false;  // of the stop words
  LetterCase result_case = LetterCase::unchanged;

  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Whether the whole of each string matches a pattern in RE2's syntax.
struct StringMatch {
  static constexpr std::string_view kName = "string_match";
  std::string pattern;

  std::string attributes() const { return pattern; }
  static Traits traits() { return {.elementwise = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Results: the parts along a new last axis, padded with empty strings, and their number.
struct StringSplit {
  static constexpr std::string_view kName = "string_split";
  std::string delimiter;     // if empty, any run of white space, which never leaves an empty part
  int64_t most_splits = -1;  // no limit if negative

  static Types infer(Operands in);
  Tensors eval(const Call& call) const;
};

}  // namespace assay
