#include "loader/tflite/option_tables.h"

#include "loader/signature.h"

namespace assay::tflite {
namespace {

/// "Table tag name:number:type:default:words ...".
constexpr std::string_view kOptionLines[] = {
#include "loader/tflite/option_tables.inc"
};

OptionField option_field(const std::string& word) {
  std::vector<std::string> parts = split_at(word, ':');
  parts.resize(5);
  const std::string& type = parts[2];
  return {.name = parts[0],
          .number = std::stoi(parts[1]),
          .dtype = parse_dtype(type.substr(0, type.find('['))).value_or(DType::unknown),
          .is_vector = type.ends_with("[]"),
          .otherwise = parts[3].empty() ? 0 : std::stoi(parts[3]),
          .words = split_at(parts[4], ',')};
}

}  // namespace

const std::vector<OptionTable>& option_tables() {
  static const std::vector<OptionTable> tables = [] {
    std::vector<OptionTable> all;
    for (const std::string_view line : kOptionLines) {
      const std::vector<std::string> words = split_at(line, ' ');
      OptionTable& table = all.emplace_back(OptionTable{words[0], std::stoi(words[1])});
      for (size_t i = 2; i < words.size(); ++i) table.fields.push_back(option_field(words[i]));
    }
    return all;
  }();
  return tables;
}

}  // namespace assay::tflite
