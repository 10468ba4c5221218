// A GraphDef as the file has it. A tensor is named "node", or "node:N" if it is a later output.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace assay::graphdef {

struct Attribute {
  /// These are the numbers of the fields. A list has the kind of its items, if it has any.
  enum Kind : uint8_t {
    kEmpty = 0,
    kText = 2,
    kInteger,
    kReal,
    kFlag,
    kType,
    kShape,
    kTensor,
    kPlaceholder,
    kFunction,
  };

  std::string name;
  Kind kind = kEmpty;
  bool is_list = false;
  Dims integers;  // also flags and type codes
  std::vector<double> reals;
  std::vector<std::string> texts;  // also the names of functions
  std::vector<Bytes> messages;     // shapes and tensors, which are decoded when they are needed
};

struct NodeDef {
  int index = 0;  // its position in the graph or function
  std::string name;
  std::string op;
  std::vector<std::string> inputs;    // tensors
  std::vector<std::string> controls;  // nodes that must run first
  std::vector<Attribute> attributes;
  Bytes encoded;

  /// Null if there is none.
  const Attribute* find(std::string_view attribute) const;
  /// For an attribute that holds one integer, flag or type code.
  int64_t integer(std::string_view attribute, int64_t otherwise) const;
};
using NodePtr = std::shared_ptr<const NodeDef>;

struct FunctionDef {
  std::vector<std::string> arguments;
  /// In these and in `results`, a node's tensor is still named "node:output:N".
  std::vector<NodePtr> nodes;
  std::vector<std::string> result_names;
  std::vector<std::string> results;
};

struct GraphDef {
  Bytes file;  // binary, even if it was read as text
  std::vector<NodePtr> nodes;
  std::map<std::string, FunctionDef> functions;
  int64_t producer = 0;  // the version of the format
  std::vector<Bytes> other_fields;
};

/// Binary or text.
GraphDef parse_graph(const Bytes& file);
NodeDef parse_node(const Bytes& message);
/// The nodes of ONE's customop.conf, whose attributes describe their results.
std::vector<NodeDef> parse_custom_operators(const Bytes& file);

/// From its fields, and not from `encoded`.
std::string write_node(const NodeDef& node);

struct Port {
  std::string_view node;
  int output = 0;
};
/// Also takes "node:0".
Port port_of(std::string_view tensor);
std::string tensor_name(const Port& port);

}  // namespace assay::graphdef
