#include "loader/signature.h"

#include "loader/graphdef/operator_signatures.h"
#include "loader/onnx/signatures.h"
#include "loader/tflite/signatures.h"

namespace assay {

std::vector<std::string> operators_with_signatures(const std::string& format) {
  if (format == "onnx") return onnx::operators_with_signatures();
  if (format == "graphdef") return graphdef::operators_with_signatures();
  if (format != "tflite" && format != "circle") return {};
  return tflite::operators_with_signatures();
}

OperatorSignature signature_of(const std::string& format, const std::string& op, int version) {
  OperatorSignature signature = format == "onnx"       ? onnx::signature_of(op, version)
                                : format == "graphdef" ? graphdef::signature_of(op)
                                                       : tflite::signature_of(op, version);
  signature.format = signature.blank.format = format;
  signature.op = op;
  return signature;
}

void find_words(OperatorSignature& signature) {
  if (signature.format == "onnx") onnx::ask_rule_for_words(signature);
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts(text.empty() ? 0 : 1);
  for (const char c : text) {
    if (c == separator) parts.emplace_back();
    if (c != separator) parts.back() += c;
  }
  return parts;
}

std::vector<OperandSpec> parse_operand_specs(std::string_view text) {
  std::vector<OperandSpec> specs;
  for (const std::string& word : split_at(text, ' ')) {
    std::vector<std::string> parts = split_at(word, ':');
    parts.resize(3);
    const std::string& name = parts[0];
    specs.push_back({name.substr(0, name.find_first_of("?*.")), name.ends_with('?'),
                     name.ends_with('*'), parse_dtype(parts[1]).value_or(DType::unknown),
                     parts[2]});
  }
  return specs;
}

}  // namespace assay
