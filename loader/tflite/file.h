// A TFLite or Circle file, parsed. Every index in it is in range, and weights stay in the file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"
#include "loader/tflite/table.h"

namespace assay::tflite {

struct TensorInfo {
  /// Complex numbers, resources and variants have no element type of their own.
  enum class Kind : uint8_t { plain, complex, resource, other };

  std::string name;  // unique within its subgraph
  Kind kind = Kind::plain;
  Type type;  // as declared
  Dims saved_dims;
  QuantizationParameters quantization;  // only of integers
  bool is_variable = false;
  Bytes data;
  /// Why assay cannot read its values. Empty if it can.
  std::string unsupported;
  Table table;

  // Of a tensor that must have one of each.
  double scale() const;
  int64_t zero_point() const;
};

struct OperatorInfo {
  int index = 0;
  std::string op;  // "CONV_2D", "CUSTOM:BroadcastTo"
  int version = 1;
  std::vector<int> inputs;  // kNone for one that is left out
  std::vector<int> outputs;
  std::vector<int> intermediates;
  /// Tags of the second union of options count from `kSecondUnion`.
  int options_tag = 0;
  Table options;
  std::string_view custom_options;
  Table table;
};
constexpr int kSecondUnion = 1000;

struct SubgraphInfo {
  std::vector<TensorInfo> tensors;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<OperatorInfo> operators;
  Table table;
};

struct Signature {
  std::string key;
  int subgraph = 0;
  std::vector<std::pair<std::string, int>> tensors;  // its names for inputs and outputs
};

struct File {
  Bytes bytes;
  bool is_circle = false;
  Table root;
  std::vector<SubgraphInfo> subgraphs;  // at least one
  std::vector<Signature> signatures;
  std::string rounding;  // see `LoadOptions`
};
using FilePtr = std::shared_ptr<const File>;

File parse_file(const Bytes& bytes);

/// Unknown for a type that assay has no tensors of.
DType dtype_from_code(int code, bool is_circle = false);

}  // namespace assay::tflite
