#include "loader/text_proto/schema.h"

#include <algorithm>
#include <string>

#include "ir/error.h"

namespace assay::text_proto {
namespace {

std::string_view take_word(std::string_view& table) {
  table.remove_prefix(std::min(table.size(), table.find_first_not_of(" \n{")));
  const std::string_view word = table.substr(0, table.find_first_of(" \n"));
  table.remove_prefix(word.size());
  return word;
}

template <class Key>
const Schema::Member* member_with(const std::vector<Schema::Member>& members,
                                  Key Schema::Member::*key, std::common_type_t<Key> value) {
  const auto found = std::ranges::find(members, value, key);
  return found == members.end() ? nullptr : &*found;
}

}  // namespace

const Schema::Member* Schema::Definition::find(std::string_view name) const {
  return member_with(members, &Member::name, name);
}

const Schema::Member* Schema::Definition::find(int64_t number) const {
  return member_with(members, &Member::number, static_cast<int32_t>(number));
}

Schema::Schema(std::string_view table) {
  const std::map<std::string_view, Kind> scalars = {
      {"int", Kind::integer}, {"bool", Kind::boolean},  {"float", Kind::f32},
      {"double", Kind::f64},  {"string", Kind::string},
  };
  for (std::string_view name; !(name = take_word(table)).empty();) {
    const bool is_enumeration = name == "enum";
    Definition& defined = definitions_[is_enumeration ? take_word(table) : name];
    defined.is_enumeration = is_enumeration;
    for (std::string_view word; (word = take_word(table)) != "}";) {
      const size_t equals = word.find('=');
      if (equals == std::string_view::npos) throw InternalError("a schema's member has no number");
      Member member{word.substr(0, equals), std::stoi(std::string(word.substr(equals + 1)))};
      const std::string_view type = is_enumeration ? "int" : word.substr(word.find(':') + 1);
      member.kind = scalars.contains(type) ? scalars.at(type) : Kind::message;
      if (member.kind == Kind::message) member.type = &definitions_[type];
      defined.members.push_back(member);
    }
  }
  for (auto& [name, defined] : definitions_) {
    for (Member& member : defined.members) {
      if (member.type != nullptr && member.type->is_enumeration) member.kind = Kind::enumeration;
    }
  }
}

const Schema::Definition& Schema::operator[](std::string_view name) const {
  const auto found = definitions_.find(name);
  if (found == definitions_.end()) throw InternalError("no schema for " + std::string(name));
  return found->second;
}

}  // namespace assay::text_proto
