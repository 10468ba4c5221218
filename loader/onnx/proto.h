// The parts of an ONNX file that assay reads. Each keeps its encoded bytes too, so that an edit
// loses nothing of what is not listed here.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ir/type.h"
#include "loader/onnx/tensor_proto.h"

namespace assay::onnx {

/// The version of each domain.
using Opsets = std::map<std::string, int>;
using OpsetsPtr = std::shared_ptr<const Opsets>;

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
  /// What the node refers to elsewhere in the file: a function that it calls and that could not be
  /// inlined, or the nodes that it differentiates.
  GraphPtr body;
  Bytes encoded;  // empty if the node is not in the file as it is here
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
  OpsetsPtr opsets;  // if they are not those of the enclosing graph
};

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
  /// Tensors of `graph` that `file` has only inside its functions.
  std::set<std::string> inlined_tensors;
};

ModelProto parse_model(const Bytes& file, const std::string& path);

/// A ValueInfoProto. A type that is unknown is left out.
std::string write_value_info(const std::string& name, const Type& type,
                             const std::vector<std::string>& axis_names = {});

/// Adds to `captured` the names that `graph` uses and does not define.
void add_free_names(const GraphProto& graph, std::vector<std::string>& captured);

/// Every tensor that `node` reads, by name.
std::vector<std::string> names_read_by(const NodeProto& node);

}  // namespace assay::onnx
