// What an operator's operands, results and attributes are called, for those who make a node.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/draft.h"

namespace assay {

struct OperandSpec {
  std::string name;
  bool is_optional = false;
  bool is_repeated = false;
  DType dtype = DType::unknown;  // the usual one
  /// Those of one group have one element type. A result's group may name an attribute instead.
  std::string group;
};

enum class AttributeKind : uint8_t { integer, real, text, integers, reals, texts, tensor, other };

struct AttributeSpec {
  std::string name;
  AttributeKind kind = AttributeKind::integer;
  std::string otherwise;  // its default, as a user would write it
  bool is_required = false;
  std::vector<std::string> words;  // all that a text can be, if that is known
};

struct OperatorSignature {
  std::string format;
  std::string op;
  int version = 0;
  std::vector<OperandSpec> operands;
  std::vector<OperandSpec> results;
  std::vector<AttributeSpec> attributes;
  /// The file must say the element type of each result.
  bool declares_results = false;
  /// A model for a node of this operator, with no nodes yet.
  Draft blank;
};

/// Those that have a signature, sorted. Empty for a format without any.
std::vector<std::string> operators_with_signatures(const std::string& format);

/// For one of those. `version` is an ONNX opset or a TFLite operator's version, or 0 for the usual.
OperatorSignature signature_of(const std::string& format, const std::string& op, int version = 0);

/// Fills in `words` where only the operator's rule knows them. It takes some milliseconds.
void find_words(OperatorSignature& signature);

/// Empty parts are kept, but an empty text has none.
std::vector<std::string> split_at(std::string_view text, char separator);

/// From "X:f32:T roi?:f32 rest*": "?" marks an optional one, and "*" a repeated one.
std::vector<OperandSpec> parse_operand_specs(std::string_view text);

}  // namespace assay
