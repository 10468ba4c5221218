#include "loader/text_proto/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "ir/error.h"

namespace assay::text_proto {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) {
  return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '.';
}

void append_utf8(std::string& bytes, uint32_t code) {
  if (code < 0x80) return bytes.push_back(static_cast<char>(code));
  const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  bytes += static_cast<char>(0xff80 >> more | code >> (6 * more));
  for (int i = more; i-- > 0;) bytes += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

}  // namespace

Lexer::Lexer(std::string_view text) : text_(text) {
  if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  finish_token();
}

void Lexer::finish_token() {
  token_end_ = at_;
  for (char c = peek(); c == ' ' || (c >= '\t' && c <= '\r') || c == '#'; c = peek()) {
    at_ = c == '#' ? std::min(text_.size(), text_.find_first_of("\r\n", at_)) : at_ + 1;
  }
}

bool Lexer::take(char symbol) {
  if (peek() != symbol) return false;
  ++at_;
  finish_token();
  return true;
}

std::string_view Lexer::word(std::string_view what) {
  if (!is_word_part(peek())) expected(what);
  const size_t start = at_;
  const bool is_number = is_digit(peek()) || peek() == '.';
  const auto at_exponent_sign = [&] {
    return is_number && (peek() == '-' || peek() == '+') && (text_[at_ - 1] | 0x20) == 'e';
  };
  while (is_word_part(peek()) || at_exponent_sign()) ++at_;
  finish_token();
  return since(start);
}

int64_t Lexer::integer() {
  const size_t start = at_;
  const bool is_negative = take('-');
  std::string_view number = word("an integer");
  const int base = number.size() < 2 || number[0] != '0' ? 10 : (number[1] | 0x20) == 'x' ? 16 : 8;
  if (base == 16) number.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value, base);
  if (error != std::errc() || end != number.end() || (is_negative && value > 1ULL << 63)) {
    fail(start, fmt::format("expected an integer of at most 64 bits, not {:.40}", since(start)));
  }
  return static_cast<int64_t>(is_negative ? -value : value);
}

double Lexer::real() {
  const size_t start = at_;
  const bool is_negative = take('-');
  std::string_view number = word("a number");
  if (number[0] <= '9' && (number.back() | 0x20) == 'f') number.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (error == std::errc::invalid_argument || end != number.end()) {
    fail(start, fmt::format("expected a number, not {:.40}", since(start)));
  }
  // Too large is infinite and too small is zero, which from_chars does not tell apart.
  if (error != std::errc()) value = std::strtod(std::string(number).c_str(), nullptr);
  return is_negative ? -value : value;
}

std::string Lexer::quoted() {
  if (!at_quote()) expected("a quoted string");
  std::string bytes;
  while (at_quote()) {
    const size_t start = at_++;
    while (peek() != text_[start]) {
      if (at_end() || peek() == '\n') fail(start, "this string is not closed on its line");
      const char c = text_[at_++];
      c == '\\' ? append_escape(bytes) : bytes.push_back(c);
    }
    ++at_;
    finish_token();
  }
  return bytes;
}

uint32_t Lexer::digits(int base, size_t least, size_t most) {
  const std::string_view rest = text_.substr(at_, most);
  uint32_t value = 0;
  const size_t count = std::from_chars(rest.begin(), rest.end(), value, base).ptr - rest.begin();
  if (count < least || value > 0x10ffff) fail(at_, "this is not a valid escape");
  at_ += count;
  return value;
}

void Lexer::append_escape(std::string& bytes) {
  if (is_digit(peek())) return bytes.push_back(static_cast<char>(digits(8, 1, 3)));
  if (at_end()) expected("an escape");
  const char letter = text_[at_++];
  if ((letter | 0x20) == 'x') return bytes.push_back(static_cast<char>(digits(16, 1, 2)));
  if (letter == 'u') return append_utf8(bytes, digits(16, 4, 4));
  if (letter == 'U') return append_utf8(bytes, digits(16, 8, 8));
  const size_t simple = std::string_view("abfnrtv\\'\"?").find(letter);
  if (simple == std::string_view::npos) fail(at_ - 1, "this is not a valid escape");
  bytes += "\a\b\f\n\r\t\v\\'\"?"[simple];
}

void Lexer::fail(size_t position, std::string_view cause) const {
  const std::string_view before = text_.substr(0, position);
  invalid("line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
          position - (before.rfind('\n') + 1) + 1, cause);
}

void Lexer::expected(std::string_view what) const {
  const auto byte = static_cast<unsigned char>(peek());
  const std::string found = at_end()                     ? "the end of the file"
                            : byte < 0x20 || byte > 0x7e ? fmt::format("the byte {:#04x}", byte)
                                                         : fmt::format("'{}'", peek());
  fail(at_, fmt::format("expected {}, not {}", what, found));
}

}  // namespace assay::text_proto
