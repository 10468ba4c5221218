#include "loader/graphdef/signature.h"

#include <algorithm>
#include <unordered_map>

#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

constexpr std::string_view kSignatures =
#include "loader/graphdef/signatures.inc"
    ;

constexpr int64_t kMostTensors = 1 << 16;

/// Takes the text before `separator`, or all of it, off the front.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(" \n", start)) < text.size();) {
    words.push_back(text.substr(start, text.find_first_of(" \n", start) - start));
    start += words.back().size();
  }
  return words;
}

std::vector<Signature::Argument> arguments_of(std::string_view text) {
  std::vector<Signature::Argument> arguments;
  for (std::string_view word : words_of(text)) {
    Signature::Argument argument{take_until(word, ":")};
    if (word.find('*') != std::string_view::npos) argument.count = take_until(word, "*");
    argument.is_mixed = word.ends_with("...");
    argument.type = take_until(word, "...");
    arguments.push_back(argument);
  }
  return arguments;
}

std::unordered_map<std::string_view, Signature> parse_signatures(std::string_view table) {
  std::unordered_map<std::string_view, Signature> signatures;
  while (!table.empty()) {
    std::string_view entry = take_until(table, ";");
    const std::string_view ops = take_until(entry, "(");
    Signature signature{arguments_of(take_until(entry, "->"))};
    signature.outputs = arguments_of(take_until(entry, ")"));
    for (std::string_view word : words_of(entry)) {
      const bool is_required = word.ends_with('!');
      word.remove_suffix(is_required ? 1 : 0);
      signature.parameters.push_back(
          {take_until(word, ":"), take_until(word, "="), word, is_required});
    }
    for (const std::string_view op : words_of(ops)) signatures.emplace(op, signature);
  }
  return signatures;
}

int64_t code_named(std::string_view name) {
  if (name == "variant") return kVariant;
  if (name == "resource" || name == "flow") return kResource;
  if (name == "c64") return kComplex64;
  return code_of(parse_dtype(name).value_or(DType::unknown));
}

Dims all_codes(const Signature& signature, const std::vector<Signature::Argument>& arguments,
               const NodeDef& node) {
  Dims codes;
  for (const Signature::Argument& argument : arguments) {
    std::ranges::copy(signature.codes(argument, node), std::back_inserter(codes));
  }
  return codes;
}

}  // namespace

bool Signature::Argument::has_fixed_type() const { return code_named(type) != kNoType; }

const Signature::Parameter* Signature::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

Dims Signature::codes(const Argument& argument, const NodeDef& node) const {
  if (argument.is_mixed) {
    const Attribute* types = node.find(argument.type);
    return types == nullptr ? Dims() : types->integers;
  }
  const Parameter* holder = parameter(argument.type);
  const int64_t usual = code_named(holder == nullptr ? argument.type : holder->otherwise);
  const int64_t count = argument.count.empty() ? 1 : node.integer(argument.count, 0);
  require(count >= 0 && count <= kMostTensors, "node \"{}\" cannot have {} = {}", node.name,
          argument.count, count);
  return Dims(count, node.integer(argument.type, usual));  // NOLINT(*-return-braced-init-list)
}

Dims Signature::input_codes(const NodeDef& node) const { return all_codes(*this, inputs, node); }
Dims Signature::output_codes(const NodeDef& node) const { return all_codes(*this, outputs, node); }

const Signature* find_signature(std::string_view op) {
  static const auto signatures = parse_signatures(kSignatures);
  const auto found = signatures.find(op);
  return found == signatures.end() ? nullptr : &found->second;
}

}  // namespace assay::graphdef
