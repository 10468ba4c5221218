// Tensors and attributes as a user writes them on a command line.
#pragma once

#include "loader/signature.h"

namespace assay::op {

/// `[const:]VALUE[{scale=S,zero_point=Z,axis=A}]`, where VALUE is a literal, a type with a
/// generator, or a file.
struct OperandText {
  explicit OperandText(std::string_view text);

  bool is_constant = false;
  bool is_file = false;
  QuantizationParameters quantization;
  DType dtype = DType::unknown;  // if the text says it
  std::string value;

  /// A literal without a type gets `usual`.
  Tensor tensor(DType usual, uint64_t seed) const;
};

AttributeValue parse_attribute(const AttributeSpec& spec, const std::string& text);

}  // namespace assay::op
