// The tokens of protobuf's text format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay::text_proto {

/// It always stands at the start of a token. Errors give that token's line and column.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  bool at_end() const { return at_ == text_.size(); }
  char peek() const { return at_end() ? '\0' : text_[at_]; }
  bool at_quote() const { return peek() == '"' || peek() == '\''; }
  size_t position() const { return at_; }
  /// From `start` to the end of the last token taken.
  std::string_view since(size_t start) const { return text_.substr(start, token_end_ - start); }

  /// Passes over `symbol` if it comes next.
  bool take(char symbol);
  /// A name or a number without its sign. `what` is for the error.
  std::string_view word(std::string_view what);
  int64_t integer();
  double real();
  /// Adjacent quoted strings are joined.
  std::string quoted();

  [[noreturn]] void fail(size_t position, std::string_view cause) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  void finish_token();
  void append_escape(std::string& bytes);
  uint32_t digits(int base, size_t least, size_t most);

  std::string_view text_;
  size_t at_ = 0;
  size_t token_end_ = 0;
};

}  // namespace assay::text_proto
