#include "loader/onnx/signatures.h"

#include <algorithm>

#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace naming {

/// "Op version|operands|results|attributes", sorted by operator and then by version.
constexpr std::string_view kLines[] = {
#include "loader/onnx/signatures.inc"
};

/// Recent enough for today's operators, and old enough for most runtimes.
constexpr int kUsualOpset = 21;

std::string_view op_of(std::string_view line) { return line.substr(0, line.find(' ')); }
int version_of(std::string_view line) {
  return std::stoi(std::string(line.substr(line.find(' '), 4)));
}

/// From "axis:i=0", or "to:i!" for one that is required.
AttributeSpec attribute_spec(const std::string& word) {
  constexpr std::string_view kKinds[] = {"i", "f", "s", "is", "fs", "ss", "t"};
  const size_t colon = word.find(':');
  const size_t end = std::min(word.find_first_of("=!"), word.size());
  const auto kind = std::ranges::find(kKinds, word.substr(colon + 1, end - colon - 1)) - kKinds;
  return {word.substr(0, colon), static_cast<AttributeKind>(kind),
          word.substr(std::min(end + 1, word.size())), word.ends_with('!')};
}

/// A node with operands of one rank, and something in each attribute that it needs.
Draft made_up(const OperatorSignature& signature, int rank) {
  Draft draft = signature.blank;
  DraftNode node{.op = signature.op, .outputs = {"result"}};
  for (const OperandSpec& operand : signature.operands) {
    // Resize needs one of its optional operands.
    const bool is_given = !operand.is_optional || operand.name == "scales";
    node.inputs.push_back(is_given ? operand.name : "");
    if (is_given) draft.set_input(operand.name, {operand.dtype, Dims(rank, 2)});
  }
  for (const AttributeSpec& one : signature.attributes) {
    if (!one.is_required) continue;
    if (one.kind == AttributeKind::integer) node.attributes[one.name] = int64_t{1};
    if (one.kind == AttributeKind::integers) node.attributes[one.name] = Dims(2, 1);
  }
  draft.outputs = node.outputs;
  draft.nodes = {node};
  return draft;
}

}  // namespace naming

std::vector<std::string> operators_with_signatures() {
  std::vector<std::string> names;
  for (const std::string_view line : naming::kLines) {
    if (names.empty() || names.back() != naming::op_of(line))
      names.emplace_back(naming::op_of(line));
  }
  return names;
}

OperatorSignature signature_of(const std::string& op, int opset) {
  using namespace naming;
  const size_t dot = op.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : op.substr(0, dot);
  std::vector<std::string_view> lines;
  std::ranges::copy_if(kLines, std::back_inserter(lines),
                       [&](std::string_view line) { return op_of(line) == op; });
  const int first = version_of(lines.front());
  if (opset == 0) opset = domain.empty() ? std::max(kUsualOpset, first) : version_of(lines.back());
  require(opset >= first, "it came with opset {}, so opset {} does not have it", first, opset);
  const auto newer = std::ranges::upper_bound(lines, opset, {}, version_of);
  const std::vector<std::string> parts = split_at(*(newer - 1), '|');

  OperatorSignature signature{.version = opset,
                              .operands = parse_operand_specs(parts[1]),
                              .results = parse_operand_specs(parts[2])};
  for (const std::string& word : split_at(parts[3], ' ')) {
    signature.attributes.push_back(attribute_spec(word));
  }
  signature.blank.opsets[""] = kUsualOpset;
  signature.blank.opsets[domain] = opset;
  return signature;
}

void ask_rule_for_words(OperatorSignature& signature) {
  for (AttributeSpec& attribute : signature.attributes) {
    if (attribute.kind != AttributeKind::text) continue;
    for (int rank = 4; rank > 0 && attribute.words.empty(); --rank) {
      Draft draft = naming::made_up(signature, rank);
      draft.nodes[0].attributes[attribute.name] = std::string("?");
      try {
        load_draft(draft, "");
      } catch (const UnknownChoice& choice) {
        if (choice.attribute == attribute.name) attribute.words = choice.words;
      } catch (const Error&) {
        continue;  // the rule refused the operands before it came to the attribute
      }
    }
  }
}

}  // namespace assay::onnx
