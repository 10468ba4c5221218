// The meaning that users give to operators, in any format. Definitions hold for the whole process,
// like the built-in rules, and go before them. All are made before a model is loaded.
#pragma once

#include <string>
#include <vector>

#include "lower/driver.h"

namespace assay::custom {

/// A single value is a list of one.
struct Attribute {
  std::string name;
  std::vector<double> numbers;
  std::vector<std::string> texts;
  /// It is neither numbers nor strings, or assay cannot read it.
  bool is_unreadable = false;
};
using Attributes = std::vector<Attribute>;

/// Gives the rule for a node with these attributes.
using Definition = std::function<Rule(Attributes)>;

/// `models` are NAME=FILE.onnx, and `plugins` shared libraries.
void define(const std::vector<std::string>& models, const std::vector<std::string>& plugins);
/// The options and values that would make the same definitions again.
const std::vector<std::pair<std::string, std::string>>& given_options();

/// By the name that `inspect` shows, or by that name without its domain or "CUSTOM:". Null if
/// there is none.
const Definition* find_definition(const std::string& op);

// The two kinds.
Definition definition_by_model(const std::string& path);
std::vector<std::pair<std::string, Definition>> definitions_in_plugin(const std::string& path);

}  // namespace assay::custom
