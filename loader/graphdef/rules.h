// The registry of TensorFlow's operators. Each file in rules/ adds one family, and each operator
// also has a line in signatures.inc.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "loader/graphdef/node.h"

namespace assay::graphdef {

/// A function of a node that gives an expression or several.
class TfRule {
 public:
  template <std::invocable<TfNode&> Function>
  TfRule(Function function)  // NOLINT(google-explicit-constructor)
      : function_([function](TfNode& node) { return Exprs{function(node)}; }) {}
  Exprs operator()(TfNode& node) const { return function_(node); }

 private:
  std::function<Exprs(TfNode&)> function_;
};

enum class Serves : uint8_t {
  signature,  // plain tensors, and lists where the signature has a handle
  anything,   // also lists anywhere, and complex tensors: floats with a last axis of size 2
};

class Rules {
 public:
  struct Entry {
    TfRule rule;
    Serves serves;
  };

  /// `ops` are separated by spaces. Integer results are converted to the type in the signature.
  void add(std::string_view ops, const TfRule& rule, Serves serves = Serves::signature);

  const std::map<std::string, Entry>& all() const { return rules_; }

 private:
  std::map<std::string, Entry> rules_;
};

const Rules& rules();

/// Applies the activation that a fused operator names.
Expr fused_activation(TfNode& node, const std::string& name, Expr x);

}  // namespace assay::graphdef
