// The names that protobuf's text format uses in place of numbers.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace assay::text_proto {

/// Made from a table, which must outlive it:
///
///   Net   { name=1:string layer=100:Layer }
///   Layer { phase=10:Phase scale=3:float size=4:int in_place=5:bool }
///   enum Phase { TRAIN=0 TEST=1 }
///
/// `int` is any varint but a zigzag one, `string` also serves for bytes, and there is `double`. Any
/// field may repeat. A map is a repeated message with `key=1` and `value=2`.
class Schema {
 public:
  enum class Kind : uint8_t { integer, boolean, f32, f64, string, enumeration, message };

  struct Definition;
  /// A field of a message, or a value of an enumeration.
  struct Member {
    std::string_view name;
    int32_t number = 0;
    Kind kind = Kind::integer;
    const Definition* type = nullptr;  // of a message or an enumeration
  };
  struct Definition {
    bool is_enumeration = false;
    std::vector<Member> members;

    // Null if there is none.
    const Member* find(std::string_view name) const;
    const Member* find(int64_t number) const;
  };

  explicit Schema(std::string_view table);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  const Definition& operator[](std::string_view name) const;

 private:
  std::map<std::string_view, Definition> definitions_;
};

}  // namespace assay::text_proto
