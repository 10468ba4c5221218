#include "harness/op/help.h"

#include <fmt/format.h>

#include "harness/json.h"
#include "harness/op/arguments.h"

namespace assay::op {
namespace {

constexpr const char* kOperandForms =
    "An operand is a literal ([[1,2],[3,4]], i32:7, f16[2,2]:[1,2,3,4]), a type to fill "
    "(f32[2,3],\n"
    "iota:, zeros:, ones: or uniform(LOW,HIGH):f32[2,3]) or a file (x.npy, all.npz:x).\n"
    "It is an input of the model unless it starts with const:.\n";
constexpr const char* kQuantizedForms =
    "Integers may end in {scale=0.5,zero_point=3}, and a result is declared as in "
    "output='i8{scale=0.1}'.\n";

std::string kind_name(AttributeKind kind) {
  constexpr const char* kNames[] = {"integer", "float", "word",   "integers",
                                    "floats",  "words", "tensor", "graph or type"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace

Report list_operators(const std::string& format) {
  constexpr size_t kWidth = 100;
  const std::vector<std::string> names = operator_names(format);
  std::string text;
  size_t line_start = 0;
  for (const std::string& name : names) {
    if (!text.empty()) text += text.size() - line_start + name.size() < kWidth ? ' ' : '\n';
    if (text.ends_with('\n')) line_start = text.size();
    text += name;
  }
  return {0, fmt::format("{}\n\n  next: assay op {}.{} --help\n", text, format, names[0]),
          dump({{"format", format}, {"operators", names}})};
}

Report describe_operator(OperatorSignature signature) {
  find_words(signature);
  size_t width = 0;
  for (const auto& one : signature.operands) width = std::max(width, one.name.size());
  for (const auto& one : signature.results) width = std::max(width, one.name.size());
  for (const auto& one : signature.attributes) width = std::max(width, one.name.size());
  std::string text = bold(signature.format + "." + signature.op +
                          (signature.version > 0 ? fmt::format("@{}", signature.version) : "")) +
                     "\n";
  const auto add_line = [&](const std::string& name, const std::string& rest) {
    text += fmt::format("  {:{}}  {}", name, width, rest);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  Json json{{"format", signature.format}, {"op", signature.op}, {"version", signature.version}};
  const auto add_operands = [&](const char* key, const std::vector<OperandSpec>& specs,
                                bool is_typed) {
    text += fmt::format("\n{}:\n", key);
    json[key] = Json::array();
    for (const OperandSpec& one : specs) {
      const bool has_type = is_typed && one.dtype != DType::unknown;
      add_line(one.name, fmt::format("{:8}  {}", has_type ? to_string(one.dtype) : "",
                                     one.is_optional   ? "optional"
                                     : one.is_repeated ? "one or more"
                                                       : ""));
      json[key].push_back({{"name", one.name},
                           {"type", has_type ? Json(to_string(one.dtype)) : Json()},
                           {"optional", one.is_optional},
                           {"repeated", one.is_repeated}});
    }
  };
  add_operands("operands", signature.operands, true);
  if (!signature.attributes.empty()) text += "\nattributes:\n";
  json["attributes"] = Json::array();
  for (const AttributeSpec& one : signature.attributes) {
    std::string rest = one.is_required         ? "required"
                       : one.otherwise.empty() ? "optional"
                                               : "= " + one.otherwise;
    if (!one.words.empty()) rest += fmt::format("  ({})", fmt::join(one.words, ", "));
    add_line(one.name, fmt::format("{:8}  {}", kind_name(one.kind), rest));
    json["attributes"].push_back({{"name", one.name},
                                  {"kind", kind_name(one.kind)},
                                  {"default", one.otherwise.empty() ? Json() : Json(one.otherwise)},
                                  {"required", one.is_required},
                                  {"words", one.words}});
  }
  add_operands("results", signature.results, false);
  text += fmt::format("\n{}{}", kOperandForms, signature.declares_results ? kQuantizedForms : "");
  return {0, text, dump(json)};
}

}  // namespace assay::op
