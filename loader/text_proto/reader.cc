#include "loader/text_proto/reader.h"

#include <algorithm>

#include "loader/text_proto/lexer.h"
#include "loader/wire.h"

namespace assay::text_proto {
namespace {

using Kind = Schema::Kind;

class TextReader {
 public:
  explicit TextReader(std::string_view text) : lexer_(text) {}

  std::string whole(const Schema::Definition& message) {
    std::string encoded;
    while (!lexer_.at_end()) field(&message, encoded);
    return encoded;
  }

  void add_leading_names(std::vector<std::string_view>& names) {
    while (!lexer_.at_end()) {
      names.push_back(name());
      if (!lexer_.take(':') || at_message()) return;
      std::string unused;
      values(nullptr, unused);
    }
  }

 private:
  static constexpr int kMostNested = 100;  // as in libprotobuf

  bool at_message() const { return lexer_.peek() == '{' || lexer_.peek() == '<'; }

  std::string_view name() {
    const size_t start = lexer_.position();
    if (!lexer_.take('[')) return lexer_.word("a field's name");
    do lexer_.word("an extension's name");
    while (lexer_.take('/'));
    if (!lexer_.take(']')) lexer_.expected("']'");
    return lexer_.since(start);
  }

  /// `message` is null inside a field that is not known, and so is `member` below.
  void field(const Schema::Definition* message, std::string& encoded) {
    const size_t start = lexer_.position();
    const std::string_view given = name();
    const Schema::Member* member = message != nullptr ? message->find(given) : nullptr;
    if (!lexer_.take(':') && !at_message() && lexer_.peek() != '[') lexer_.expected("':' or '{'");
    values(member, encoded);
    if (message != nullptr && member == nullptr) {
      encoded += wire::field(kUnknownField, lexer_.since(start));
    }
  }

  void values(const Schema::Member* member, std::string& encoded) {
    if (!lexer_.take('[')) {
      value(member, encoded);
    } else if (!lexer_.take(']')) {
      do value(member, encoded);
      while (lexer_.take(','));
      if (!lexer_.take(']')) lexer_.expected("',' or ']'");
    }
    if (!lexer_.take(',')) lexer_.take(';');
  }

  void value(const Schema::Member* member, std::string& encoded) {
    if (member == nullptr) return skip_value();
    protozero::pbf_writer writer(encoded);
    const auto number = static_cast<uint32_t>(member->number);
    switch (member->kind) {
      case Kind::integer:
        return writer.add_int64(number, lexer_.integer());
      case Kind::boolean:
        return writer.add_bool(number, boolean());
      case Kind::f32:
        return writer.add_float(number, static_cast<float>(lexer_.real()));
      case Kind::f64:
        return writer.add_double(number, lexer_.real());
      case Kind::string:
        return writer.add_string(number, lexer_.quoted());
      case Kind::enumeration:
        return writer.add_int64(number, enumerator(*member));
      case Kind::message:
        return writer.add_string(number, braced(member->type));
    }
  }

  void skip_value() {
    if (at_message()) {
      braced(nullptr);
    } else if (lexer_.at_quote()) {
      lexer_.quoted();
    } else {
      lexer_.take('-');
      lexer_.word("a value");
    }
  }

  std::string braced(const Schema::Definition* message) {
    const size_t start = lexer_.position();
    const char close = lexer_.peek() == '<' ? '>' : '}';
    if (!lexer_.take('{') && !lexer_.take('<')) lexer_.expected("'{'");
    if (++depth_ > kMostNested) {
      lexer_.fail(start, fmt::format("messages are nested more than {} deep", kMostNested));
    }
    std::string encoded;
    while (!lexer_.take(close)) {
      if (lexer_.at_end()) lexer_.fail(start, "the file ends before this message is closed");
      field(message, encoded);
    }
    --depth_;
    return encoded;
  }

  bool boolean() {
    const size_t start = lexer_.position();
    const std::string_view word = lexer_.word("true or false");
    if (word == "true" || word == "True" || word == "t" || word == "1") return true;
    if (word == "false" || word == "False" || word == "f" || word == "0") return false;
    lexer_.fail(start, fmt::format("expected true or false, not {:.40}", word));
  }

  int64_t enumerator(const Schema::Member& member) {
    if (lexer_.peek() == '-' || (lexer_.peek() >= '0' && lexer_.peek() <= '9')) {
      return lexer_.integer();
    }
    const size_t start = lexer_.position();
    const std::string_view word = lexer_.word("a name without quotes");
    if (const Schema::Member* found = member.type->find(word)) return found->number;
    lexer_.fail(start, fmt::format("\"{}\" cannot be {:.40}", member.name, word));
  }

  Lexer lexer_;
  int depth_ = 0;
};

}  // namespace

bool is_text(std::string_view content) {
  // The tags and lengths of a binary message soon include a control character.
  return std::ranges::none_of(content.substr(0, 1024),
                              [](unsigned char c) { return c < ' ' && (c < '\t' || c > '\r'); });
}

std::string to_wire(std::string_view text, const Schema::Definition& message) {
  return TextReader(text).whole(message);
}

Bytes as_wire(const Bytes& file, const Schema::Definition& message) {
  return is_text(file.view) ? Bytes::of(to_wire(file.view, message)) : file;
}

std::vector<std::string_view> leading_names(std::string_view text) {
  std::vector<std::string_view> names;
  try {
    TextReader(text).add_leading_names(names);
  } catch (const InvalidInput&) {
    return names;  // reading the whole says what is wrong
  }
  return names;
}

}  // namespace assay::text_proto
