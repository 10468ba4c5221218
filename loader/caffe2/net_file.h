// A NetDef, binary or text.
#pragma once

#include "loader/blobs/net.h"

namespace assay::caffe2 {

enum NetField : uint8_t { kOperator = 2, kExternalInput = 7, kExternalOutput = 8 };

struct NetFile {
  NetFile() = default;
  explicit NetFile(const Bytes& file);

  Bytes encoded;
  std::vector<blobs::Step> steps;
  std::vector<std::string> inputs;  // weights too, as a rule
  std::vector<std::string> outputs;
};

/// The step as a field of a net.
std::string encode_operator(const blobs::Step& step);

}  // namespace assay::caffe2
