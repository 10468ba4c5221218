// The products and activations that onnxruntime's optimizers fuse.
#include "kernels/linear/matmul.h"
#include "loader/onnx/rules/common.h"
#include "lower/linear.h"

namespace assay::onnx {
namespace {

struct FusedActivation {
  std::string_view op;
  std::vector<std::string> parameters;  // in the order of FusedConv's activation_params
};

const FusedActivation& find_activation(const std::string& op) {
  // clang-format off
  static const FusedActivation kActivations[] = {
      {"Celu", {"alpha"}}, {"Clip", {"min", "max"}}, {"Elu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}}, {"HardSwish"}, {"LeakyRelu", {"alpha"}},
      {"ParametricSoftplus", {"alpha", "beta"}}, {"Relu"}, {"ScaledTanh", {"alpha", "beta"}},
      {"Selu", {"alpha", "gamma"}}, {"Sigmoid"}, {"Softplus"}, {"Softsign"}, {"Tanh"},
      {"ThresholdedRelu", {"alpha"}},
  };
  // clang-format on
  for (const FusedActivation& activation : kActivations) {
    if (activation.op == op) return activation;
  }
  unsupported("the activation \"{}\" is not supported", op);
}

/// Applies the rule of the operator that the node's "activation" names, if it names one.
Expr activated(OnnxNode& node, Expr x) {
  node.ignore({"activation_alpha", "activation_beta", "activation_gamma"});
  const std::vector<double> listed = node.reals("activation_params", std::vector<double>());
  NodeProto proto{.op = node.text("activation", ""), .inputs = {"x"}, .outputs = {"y"}};
  if (proto.op.empty()) return x;
  const std::vector<std::string>& names = find_activation(proto.op).parameters;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string own = "activation_" + names[i];
    if (i >= listed.size() && !node.has(own)) continue;
    proto.attributes.push_back({names[i], "", i < listed.size() ? listed[i] : node.real(own)});
  }
  constexpr int kOpset = 10;  // the last in which Clip has attributes
  const Exprs operands{x};
  Promises unused;
  OnnxNode inner(proto, std::make_shared<const Opsets>(Opsets{{"", kOpset}}), node.builder(),
                 operands, unused);
  return find_rule(proto.op, kOpset)(inner).at(0);
}

Expr plus_input(OnnxNode& node, Expr x, int i) { return node.has_input(i) ? x + node.input(i) : x; }

Expr fused_conv(OnnxNode& node) {
  const Expr y = convolution(node, node.input(0), node.input(1), node.optional_input(2));
  return activated(node, plus_input(node, y, 3));
}

Expr channels_last_conv(OnnxNode& node) {
  const Expr y = convolution(node, move_axis(node.input(0), -1, 1), move_axis(node.input(1), -1, 1),
                             node.optional_input(2));
  return move_axis(y, 1, -1);
}

Expr fused_matmul(OnnxNode& node) {
  // A transposed batch has the rows of its matrices on the first axis.
  const auto operand = [&](int i, std::string_view name) {
    return node.flag(name, false) ? move_axis(node.input(i), 0, -2) : node.input(i);
  };
  Expr a = operand(0, "transBatchA");
  Expr b = operand(1, "transBatchB");
  const MatMul op{node.flag("transA", false) && a.rank() > 1,
                  node.flag("transB", false) && b.rank() > 1};
  const double alpha = node.real("alpha", 1);
  if (a.rank() > 1 && b.rank() > 1) return scaled(node.builder().emit(op, {a, b}), alpha);
  if (op.transpose_a) a = move_axis(a, -1, -2);
  if (op.transpose_b) b = move_axis(b, -1, -2);
  return scaled(matmul(a, b), alpha);
}

Expr bias_split_gelu(OnnxNode& node) {
  const Expr x = node.input(0) + node.input(1);
  const Expr halves = split_axis(x, -1, {2.0, size_of(x, -1) / 2.0});
  return pick(halves, -2, 0) * unary(Function::gelu, pick(halves, -2, 1));
}

/// Each row of the bias serves a run of rows or, without is_inner_broadcast, the bias repeats.
Expr bias_softmax(OnnxNode& node) {
  const Expr x = node.input(0);
  node.promise(0, x.type());
  const int axis = normalize_axis(node.integer("axis", 1), x.rank());
  const Expr length = size_of(merge_axes(x, axis, x.rank()), -1);
  const Expr bias = reshape(node.input(1), {-1.0, length});
  const Expr sum = node.flag("is_inner_broadcast", false)
                       ? reshape(x, {size_of(bias, 0), -1.0, length}) + unsqueeze(bias, {1})
                       : reshape(x, {-1.0, size_of(bias, 0), length}) + bias;
  return reshape(softmax(sum, -1), {shape_of(x)});
}

void add_fused_activations(Rules& rules) {
  using F = Function;
  const std::pair<const char*, F> with_bias[] = {{"com.microsoft.BiasGelu", F::gelu},
                                                 {"com.microsoft.FastGelu", F::gelu_tanh},
                                                 {"com.microsoft.Gelu", F::gelu}};
  for (const auto& row : with_bias) {
    rules.add(row.first, [function = row.second](OnnxNode& node) {
      return unary(function, plus_input(node, node.input(0), 1));
    });
  }
  rules.add("com.microsoft.QuickGelu", [](OnnxNode& node) {
    return unary(F::swish, node.input(0), node.real("alpha", 1.702));
  });
  // Early ONNX had these two, and onnxruntime keeps them.
  const std::pair<const char*, F> with_scales[] = {{"ParametricSoftplus", F::softplus},
                                                   {"ScaledTanh", F::tanh}};
  for (const auto& row : with_scales) {
    rules.add(row.first, [function = row.second](OnnxNode& node) {
      return scaled(unary(function, scaled(node.input(0), node.real("beta"))), node.real("alpha"));
    });
  }
}

}  // namespace

void add_fused_rules(Rules& rules) {
  add_fused_activations(rules);
  rules.add("com.microsoft.BiasAdd",
            [](OnnxNode& node) { return node.input(0) + node.input(1) + node.input(2); });
  rules.add("com.microsoft.BiasSoftmax", bias_softmax);
  rules.add("com.microsoft.BiasSplitGelu", bias_split_gelu);
  rules.add("com.microsoft.FusedConv", fused_conv);
  rules.add("com.microsoft.FusedGemm", [](OnnxNode& node) { return activated(node, gemm(node)); });
  rules.add("com.microsoft.FusedMatMul", fused_matmul);
  rules.add("com.microsoft.GemmFastGelu", [](OnnxNode& node) {
    return unary(Function::gelu_tanh, matmul(node.input(0), node.input(1), node.optional_input(2)));
  });
  rules.add("com.microsoft.NhwcConv", channels_last_conv);
  rules.add("com.microsoft.TransposeMatMul", fused_matmul);
}

}  // namespace assay::onnx
