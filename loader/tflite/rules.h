// The registry of TFLite and Circle operators. Each file in rules/ adds one family.
//
// An operator has a plain rule, and may have a quantized one, which is used whenever one of the
// node's operands or results is quantized.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "loader/tflite/node.h"

namespace assay::tflite {

/// A function of a node that gives an expression or several.
class LiteRule {
 public:
  LiteRule() = default;
  template <std::invocable<LiteNode&> Function>
  LiteRule(Function function)  // NOLINT(google-explicit-constructor)
      : function_([function](LiteNode& node) { return Exprs{function(node)}; }) {}

  explicit operator bool() const { return static_cast<bool>(function_); }
  Exprs operator()(LiteNode& node) const { return function_(node); }

 private:
  std::function<Exprs(LiteNode&)> function_;
};

/// What else a plain rule is right for, if the operator has no quantized rule.
enum class Serves : uint8_t {
  plain,       // nothing else
  same_scale,  // quantized tensors, if all have the same parameters
  quantized,   // quantized tensors: it takes their integers as they are
  anything,    // complex tensors too, which are floats with a last axis of size 2
};

class Rules {
 public:
  struct Entry {
    LiteRule plain;
    Serves serves = Serves::plain;
    LiteRule quantized;
  };

  /// `op` is as in `OperatorInfo`.
  void add(const std::string& op, LiteRule rule, Serves serves = Serves::plain);
  void add_quantized(const std::string& op, LiteRule rule);

  const std::map<std::string, Entry>& all() const { return rules_; }

 private:
  std::map<std::string, Entry> rules_;
};

const Rules& rules();
/// For an operator in `rules()`. Throws Unsupported if it has no rule for such tensors.
const LiteRule& find_rule(const LiteNode& node);

}  // namespace assay::tflite
