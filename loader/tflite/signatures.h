// See loader/signature.h.
#pragma once

#include "loader/signature.h"
#include "loader/tflite/option_tables.h"

namespace assay::tflite {

std::vector<std::string> operators_with_signatures();
OperatorSignature signature_of(const std::string& op, int version);

/// What a new node of an operator starts with.
struct NewNode {
  const OptionTable* options = nullptr;
  std::map<std::string, int> defaults;  // where the table's own zero would make no sense
  int version = 1;
};
NewNode new_node(const std::string& op);

}  // namespace assay::tflite
