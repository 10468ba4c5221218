#include "loader/text_proto/writer.h"

#include "ir/tensor.h"
#include "loader/text_proto/reader.h"
#include "loader/wire.h"

namespace assay::text_proto {
namespace {

std::string in_quotes(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char c : bytes) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    text += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return text + '"';
}

std::vector<std::string> spelled(const wire::Field& field, const Schema::Member& member) {
  using enum Schema::Kind;
  if (member.kind == message) return {"{\n" + to_text(field.bytes(), *member.type) + "}"};
  if (member.kind == string) return {in_quotes(field.bytes())};
  std::vector<std::string> words;
  if (member.kind == f32 || member.kind == f64) {
    const DType dtype = member.kind == f32 ? DType::f32 : DType::f64;
    std::string bytes;
    field.append_fixed(bytes, byte_width(dtype));
    const Dim count = std::ssize(bytes) / byte_width(dtype);
    for (const double value : Tensor::over(dtype, {count}, Bytes::of(bytes)).doubles()) {
      words.push_back(fmt::format("{}", value));
    }
    return words;
  }
  Dims values;
  field.append_integers(values);
  for (const int64_t value : values) {
    const Schema::Member* named = member.kind == enumeration ? member.type->find(value) : nullptr;
    words.push_back(named != nullptr ? std::string(named->name) : std::to_string(value));
  }
  return words;
}

}  // namespace

std::string to_text(std::string_view encoded, const Schema::Definition& message) {
  std::string text;
  wire::for_each_field(encoded, "a message", [&](const wire::Field& field) {
    if (field.number == kUnknownField) text += field.text() + "\n";
    const Schema::Member* member = message.find(field.number);
    if (member == nullptr) return;
    const std::string_view colon = member->kind == Schema::Kind::message ? "" : ":";
    for (const std::string& word : spelled(field, *member)) {
      text += fmt::format("{}{} {}\n", member->name, colon, word);
    }
  });
  return text;
}

}  // namespace assay::text_proto
