// Protocol buffers, read in place. A generated parser would copy every weight out of the file.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "ir/error.h"

namespace assay::wire {

/// One field of a message. Each reader checks that the field is encoded as it expects.
class Field {
 public:
  Field(protozero::pbf_reader& reader, std::string_view message_name)
      : number(reader.tag()), type_(reader.wire_type()), message_name_(message_name) {
    if (type_ == Kind::varint) bits_ = reader.get_uint64();
    if (type_ == Kind::fixed32) bits_ = reader.get_fixed32();
    if (type_ == Kind::fixed64) bits_ = reader.get_fixed64();
    if (type_ == Kind::length_delimited) {
      const protozero::data_view view = reader.get_view();
      bytes_ = {view.data(), view.size()};
    }
  }

  int64_t integer() const { return static_cast<int64_t>(bits(Kind::varint)); }
  float real() const { return std::bit_cast<float>(static_cast<uint32_t>(bits(Kind::fixed32))); }
  std::string_view bytes() const {
    bits(Kind::length_delimited);
    return bytes_;
  }
  std::string text() const { return std::string(bytes()); }

  // A repeated field may be packed or not.
  bool is_packed() const { return type_ == Kind::length_delimited; }
  void append_integers(std::vector<int64_t>& values) const {
    if (type_ != Kind::length_delimited) return values.push_back(integer());
    const char* end = bytes_.data() + bytes_.size();
    for (const char* at = bytes_.data(); at != end;) {
      values.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
    }
  }
  /// Appends the little-endian bytes of floats or doubles.
  void append_fixed(std::string& bytes, size_t width) const {
    if (type_ == Kind::length_delimited) {
      bytes += bytes_;
    } else {
      const uint64_t value = bits(width == 4 ? Kind::fixed32 : Kind::fixed64);
      bytes.append(reinterpret_cast<const char*>(&value), width);
    }
  }

  const uint32_t number;
  std::string_view whole;  // as encoded, for an edit that keeps the field

 private:
  using Kind = protozero::pbf_wire_type;

  uint64_t bits(Kind expected) const {
    require(type_ == expected, "field {} of {} has the wrong encoding", number, message_name_);
    return bits_;
  }

  Kind type_;
  std::string_view message_name_;
  uint64_t bits_ = 0;
  std::string_view bytes_;
};

/// Calls `visit` with each field. `name` is for errors: "a node".
template <class Visit>
void for_each_field(std::string_view message, std::string_view name, Visit visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  size_t start = 0;
  try {
    while (reader.next()) {
      Field field(reader, name);
      const size_t end = message.size() - reader.length();
      field.whole = message.substr(start, end - start);
      visit(field);
      start = end;
    }
  } catch (const protozero::end_of_buffer_exception&) {
    invalid("{} is truncated: the field at its byte {} runs past its end at byte {}", name, start,
            message.size());
  } catch (const protozero::exception&) {
    invalid("{} is damaged at its byte {}", name, start);
  }
}

/// What precedes `size` bytes that form field `number`.
inline std::string header(uint32_t number, size_t size) {
  std::string text;
  protozero::add_varint_to_buffer(&text, number << 3 | 2);
  protozero::add_varint_to_buffer(&text, size);
  return text;
}

inline std::string field(uint32_t number, std::string_view bytes) {
  return header(number, bytes.size()).append(bytes);
}

inline std::string field(uint32_t number, int64_t value) {
  std::string text;
  protozero::pbf_writer(text).add_int64(number, value);
  return text;
}

}  // namespace assay::wire
