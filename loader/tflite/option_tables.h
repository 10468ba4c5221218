// The tables of options by name, for reading and writing them without knowing the operator.
#pragma once

#include <string>
#include <vector>

#include "ir/dtype.h"

namespace assay::tflite {

struct OptionField {
  std::string name;
  int number = 0;
  DType dtype = DType::i32;
  bool is_vector = false;
  int otherwise = 0;
  std::vector<std::string> words;  // of an enumeration, from 0 up
};

struct OptionTable {
  std::string name;  // "Conv2D"
  int tag = 0;       // as in `OperatorInfo`
  std::vector<OptionField> fields;
};

/// Each that has fields.
const std::vector<OptionTable>& option_tables();

}  // namespace assay::tflite
