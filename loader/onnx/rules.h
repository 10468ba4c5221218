// The registry of ONNX operators. Each file in rules/ adds one family.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "loader/onnx/node.h"

namespace assay::onnx {

/// The newest version of the default domain whose changes the rules follow.
constexpr int kNewestOpset = 27;

using OnnxRule = std::function<Exprs(OnnxNode&)>;

class Rules {
 public:
  /// `op` is qualified by its domain unless that is the default one. One rule serves every version
  /// of an operator, and gives an expression or several.
  void add(const std::string& op, OnnxRule rule);
  void add(const std::string& op, std::function<Expr(OnnxNode&)> rule);

  const std::map<std::string, OnnxRule>& all() const { return rules_; }

 private:
  std::map<std::string, OnnxRule> rules_;
};

const Rules& rules();
bool has_rule(const std::string& op);
/// Throws Unsupported for a version whose meaning may have changed.
const OnnxRule& find_rule(const std::string& op, int opset);

}  // namespace assay::onnx
