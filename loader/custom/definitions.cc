#include "loader/custom/definitions.h"

#include <map>

namespace assay::custom {
namespace {

struct Registry {
  std::map<std::string, Definition> definitions;
  std::vector<std::pair<std::string, std::string>> options;

  void add(const std::string& op, Definition definition) {
    require(definitions.emplace(op, std::move(definition)).second,
            "the operator \"{}\" is defined twice", op);
  }
};

Registry& registry() {
  static Registry all;
  return all;
}

}  // namespace

void define(const std::vector<std::string>& models, const std::vector<std::string>& plugins) {
  for (const std::string& argument : models) {
    const size_t equals = argument.find('=');
    require(equals != std::string::npos && equals > 0 && equals + 1 < argument.size(),
            "--custom takes OPERATOR=FILE.onnx, not \"{}\"", argument);
    const std::string path = argument.substr(equals + 1);
    at_place(path, [&] { registry().add(argument.substr(0, equals), definition_by_model(path)); });
    registry().options.emplace_back("--custom", argument);
  }
  for (const std::string& path : plugins) {
    at_place(path, [&] {
      for (auto& entry : definitions_in_plugin(path)) {
        registry().add(entry.first, std::move(entry.second));
      }
    });
    registry().options.emplace_back("--plugin", path);
  }
}

const std::vector<std::pair<std::string, std::string>>& given_options() {
  return registry().options;
}

const Definition* find_definition(const std::string& op) {
  const auto& all = registry().definitions;
  if (all.empty()) return nullptr;
  const size_t prefix = op.starts_with("CUSTOM:") ? op.find(':') : op.rfind('.');
  auto found = all.find(op);
  if (found == all.end() && prefix != std::string::npos) found = all.find(op.substr(prefix + 1));
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace assay::custom
