// The names of one ONNX graph, and the lowering of its nodes in order.
#pragma once

#include <unordered_map>

#include "loader/onnx/node.h"

namespace assay::onnx {

int opset_of(const NodeProto& node, const Opsets& opsets);
/// "Conv", or "com.microsoft.FusedConv".
std::string qualified_op(const NodeProto& node);

class Scope {
 public:
  Scope(Builder& builder, OpsetsPtr opsets, const GraphProto& graph);

  bool defines(const std::string& name) const { return values_.contains(name); }
  void define(const std::string& name, Expr value) { values_[name] = value; }
  Expr find(const std::string& name) const;
  /// What the file says of a tensor, if anything.
  Type declared(const std::string& name) const;

  /// Defines the node's outputs. Gives the reason if it is opaque, or else an empty string.
  std::string lower(const NodePtr& node, bool leave_opaque = false);

 private:
  Builder& builder_;
  OpsetsPtr opsets_;
  std::unordered_map<std::string, Expr> values_;
  std::unordered_map<std::string_view, const Type*> declared_;
};

}  // namespace assay::onnx
