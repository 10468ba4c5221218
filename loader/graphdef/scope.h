// The tensors of one body, and the lowering of its steps in order.
#pragma once

#include "loader/graphdef/body.h"
#include "lower/builder.h"

namespace assay::graphdef {

class Scope {
 public:
  explicit Scope(Builder& builder) : builder_(builder) {}

  void define(const std::string& name, Expr value) { values_[name] = value; }
  Expr find(const std::string& name) const { return values_.at(name); }

  /// Defines the step's outputs. Gives the reason if it is opaque, or else an empty string.
  /// `declared` is then the type of its first output, if that is known.
  std::string lower(const StepPtr& step, bool leave_opaque = false, const Type& declared = {});

 private:
  Builder& builder_;
  std::unordered_map<std::string, Expr> values_;
};

/// Gives the results. Throws Unsupported if one of the steps is.
Exprs lower_body(const Body& body, Builder& builder, const Exprs& arguments);

/// "node #86 "conv" (Conv2D)".
std::string place_of(const NodeDef& node);

}  // namespace assay::graphdef
