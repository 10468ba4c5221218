// The parts of an ONNX file that assay reads. Each keeps its encoded bytes too, so that an edit
// loses nothing of what is not listed here.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/type.h"
#include "loader/onnx/tensor_proto.h"

namespace assay::onnx {

struct GraphProto;
using GraphPtr = std::shared_ptr<const GraphProto>;

struct Attribute {
  std::string name;
  /// In a function's body: the caller's attribute that this one stands for.
  std::string reference;
  std::variant<std::monostate, int64_t, double, std::string, Tensor, GraphPtr, Type, Dims,
               std::vector<double>, std::vector<std::string>>
      value;
  std::string_view encoded;
};

struct NodeProto {
  int index = 0;  // in its graph
  std::string name;
  std::string op;
  std::string domain;  // empty for the default one
  std::string overload;
  std::vector<std::string> inputs;  // an empty name is an operand left out
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  /// Tensors of the enclosing graphs that its subgraphs use.
  std::vector<std::string> captured;
  Bytes encoded;
};
using NodePtr = std::shared_ptr<const NodeProto>;

struct ValueInfo {
  std::string name;
  Type type;
  std::vector<std::string> axis_names;
  std::string unsupported;  // why assay has no such type
  Bytes encoded;
};

struct Initializer {
  std::string name;
  Tensor tensor;
  Bytes field;  // with its header, which says whether it is sparse
};

struct GraphProto {
  std::vector<NodePtr> nodes;  // each after those that feed it
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_info;
  std::vector<Bytes> other_fields;
};

/// The version of each domain.
using Opsets = std::map<std::string, int>;

struct FunctionProto {
  std::string name;
  std::string domain;
  std::string overload;
  Opsets opsets;
  std::vector<Attribute> defaults;
  GraphProto body;
};

struct ModelProto {
  Bytes file;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::vector<Bytes> other_fields;  // all but the graph
  std::map<std::string, Bytes> external_files;
  bool is_edited = false;  // `file` no longer says what `graph` does
};

ModelProto parse_model(const Bytes& file, const std::string& path);

/// A ValueInfoProto. A type that is unknown is left out.
std::string write_value_info(const std::string& name, const Type& type);

/// Every tensor that `node` reads, by name.
std::vector<std::string> names_read_by(const NodeProto& node);

}  // namespace assay::onnx
