// Arithmetic, logic, comparisons and activations.
#include <cmath>

#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

/// Until opset 7, the second operand could be lined up with a given axis of the first.
Expr second_operand(OnnxNode& node) {
  const Expr b = node.input(1);
  if (node.opset() >= 7) return b;
  node.ignore({"consumed_inputs", "broadcast"});
  if (!node.has("axis")) return b;
  const int rank = node.input(0).rank();
  return unsqueeze(b, axis_range(b.rank(), rank - normalize_axis(node.integer("axis"), rank)));
}

void require_one_type(const Exprs& operands) {
  for (const Expr& operand : operands) {
    require(operand.dtype() == operands[0].dtype(), "the operands {} and {} have different types",
            operands[0].type(), operand.type());
  }
}

Expr fold_inputs(OnnxNode& node, Operation operation) {
  node.ignore({"consumed_inputs"});
  require_one_type(node.inputs());
  Expr result = node.input(0);
  for (const Expr& operand : node.inputs(1)) result = binary(operation, result, operand);
  return result;
}

Expr power(OnnxNode& node) {
  const Expr base = node.input(0);
  const Expr exponent = second_operand(node);
  const DType dtype = base.dtype();
  if (is_float(dtype) || is_float(exponent.dtype())) {
    const auto real = [](Expr x) { return is_float(x.dtype()) ? x : convert(x, DType::f64); };
    const Expr result = binary(Operation::pow, real(base), real(exponent));
    return is_float(dtype) ? node.builder().declare(result, dtype) : convert(result, dtype);
  }
  return convert(binary(Operation::pow, convert(base, DType::i64), convert(exponent, DType::i64)),
                 dtype);
}

Expr clip(OnnxNode& node) {
  node.ignore({"consumed_inputs"});
  Expr x = node.input(0);
  if (node.opset() < 11) {
    return clamp(x, node.real("min", lowest(DType::f32)), node.real("max", highest(DType::f32)));
  }
  // A bound is a scalar, though exporters often give it one axis.
  if (node.has_input(1)) x = max(x, reshape(node.input(1), {}));
  if (node.has_input(2)) x = min(x, reshape(node.input(2), {}));
  return x;
}

Expr prelu(OnnxNode& node) {
  node.ignore({"consumed_inputs"});
  const Expr x = node.input(0);
  Expr slope = node.input(1);
  // Until opset 7, a vector of slopes belonged to the channels.
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = along_axis(slope, 1, x.rank());
  return binary(Operation::prelu, x, slope);
}

Expr is_infinite(OnnxNode& node) {
  const Expr x = convert(node.input(0), DType::f64);
  const auto is = [&](const char* attribute, double infinity) {
    return equal(x, node.flag(attribute, true) ? infinity : std::nan(""));
  };
  return is("detect_positive", HUGE_VAL) | is("detect_negative", -HUGE_VAL);
}

Expr shrink(OnnxNode& node) {
  const Expr given = node.input(0);
  const Expr x = is_float(given.dtype()) ? given : convert(given, DType::f64);
  const double threshold = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  return convert(select(x < -threshold, x + bias, select(x > threshold, x - bias, 0.0)),
                 given.dtype());
}

void add_functions(Rules& rules) {
  using F = Function;
  // clang-format off
  const std::pair<const char*, F> functions[] = {
      {"Abs", F::abs}, {"Acos", F::acos}, {"Acosh", F::acosh}, {"Asin", F::asin},
      {"Asinh", F::asinh}, {"Atan", F::atan}, {"Atanh", F::atanh}, {"BitwiseNot", F::bit_not},
      {"Ceil", F::ceil}, {"Cos", F::cos}, {"Cosh", F::cosh}, {"Exp", F::exp}, {"Floor", F::floor},
      {"HardSwish", F::hard_swish}, {"Log", F::log}, {"Mish", F::mish}, {"Neg", F::negate},
      {"Not", F::bit_not}, {"Reciprocal", F::reciprocal}, {"Relu", F::relu},
      {"Round", F::round_even}, {"Sigmoid", F::sigmoid}, {"Sign", F::sign}, {"Sin", F::sin},
      {"Sinh", F::sinh}, {"Softplus", F::softplus}, {"Softsign", F::softsign}, {"Sqrt", F::sqrt},
      {"Tan", F::tan}, {"Tanh", F::tanh},
  };
  // clang-format on
  for (const auto& row : functions) {
    rules.add(row.first, [function = row.second](OnnxNode& node) {
      node.ignore({"consumed_inputs"});
      return unary(function, node.input(0));
    });
  }
  const std::pair<const char*, F> with_alpha[] = {
      {"Celu", F::celu}, {"Elu", F::elu}, {"Swish", F::swish}};
  for (const auto& row : with_alpha) {
    rules.add(row.first, [function = row.second](OnnxNode& node) {
      return unary(function, node.input(0), node.real("alpha", 1));
    });
  }
  rules.add("Erf", [](OnnxNode& node) {
    const Expr x = node.input(0);
    if (is_float(x.dtype())) return unary(F::erf, x);
    return convert(unary(F::erf, convert(x, DType::f64)), x.dtype());
  });
  rules.add("Gelu", [](OnnxNode& node) {
    return unary(node.choice<F>("approximate", {{"none", F::gelu}, {"tanh", F::gelu_tanh}}),
                 node.input(0));
  });
  rules.add("HardSigmoid", [](OnnxNode& node) {
    return unary(F::hard_sigmoid, node.input(0), node.real("alpha", 0.2), node.real("beta", 0.5));
  });
  rules.add("LeakyRelu", [](OnnxNode& node) {
    return binary(Operation::prelu, node.input(0), node.real("alpha", 0.01));
  });
  rules.add("Selu", [](OnnxNode& node) {
    return unary(F::elu, node.input(0), node.real("alpha", 1.67326319217681884765625)) *
           node.real("gamma", 1.05070102214813232421875);
  });
  rules.add("ThresholdedRelu", [](OnnxNode& node) {
    return select(node.input(0) > node.real("alpha", 1), node.input(0), 0.0);
  });
}

void add_operations(Rules& rules) {
  using O = Operation;
  const auto apply = [](OnnxNode& node, O operation) {
    require_one_type({node.input(0), node.input(1)});
    return binary(operation, node.input(0), second_operand(node));
  };
  // clang-format off
  const std::pair<const char*, O> operations[] = {
      {"Add", O::add}, {"Sub", O::subtract}, {"Mul", O::multiply}, {"Div", O::divide},
      {"And", O::bit_and}, {"Or", O::bit_or}, {"Xor", O::bit_xor},
      {"BitwiseAnd", O::bit_and}, {"BitwiseOr", O::bit_or}, {"BitwiseXor", O::bit_xor},
  };
  // clang-format on
  for (const auto& row : operations) {
    rules.add(row.first,
              [apply, operation = row.second](OnnxNode& node) { return apply(node, operation); });
  }
  rules.add("Mod", [apply](OnnxNode& node) {
    return apply(node, node.flag("fmod", false) ? O::remainder : O::floor_remainder);
  });
  rules.add("BitShift", [apply](OnnxNode& node) {
    require(node.has("direction"), "attribute \"direction\" is missing");
    return apply(node,
                 node.choice<O>("direction", {{"LEFT", O::shift_left}, {"RIGHT", O::shift_right}}));
  });
  rules.add("Sum", [](OnnxNode& node) { return fold_inputs(node, O::add); });
  rules.add("Max", [](OnnxNode& node) { return fold_inputs(node, O::max); });
  rules.add("Min", [](OnnxNode& node) { return fold_inputs(node, O::min); });
  rules.add("Mean", [](OnnxNode& node) { return fold_inputs(node, O::add) / node.input_count(); });
}

void add_comparisons(Rules& rules) {
  const std::tuple<const char*, Relation, bool> relations[] = {
      {"Equal", Relation::equal, false},
      {"Less", Relation::less, false},
      {"LessOrEqual", Relation::less_equal, false},
      {"Greater", Relation::less, true},
      {"GreaterOrEqual", Relation::less_equal, true}};
  for (const auto& row : relations) {
    rules.add(std::get<0>(row), [row](OnnxNode& node) {
      node.promise(0, {DType::boolean});
      const Expr a = node.input(0);
      const Expr b = second_operand(node);
      return std::get<2>(row) ? compare(std::get<1>(row), b, a) : compare(std::get<1>(row), a, b);
    });
  }
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  add_functions(rules);
  add_operations(rules);
  add_comparisons(rules);
  rules.add("Clip", clip);
  rules.add("IsInf", is_infinite);
  rules.add("IsNaN", [](OnnxNode& node) { return not_equal(node.input(0), node.input(0)); });
  rules.add("Pow", power);
  rules.add("PRelu", prelu);
  rules.add("Shrink", shrink);
  rules.add("Where",
            [](OnnxNode& node) { return select(node.input(0), node.input(1), node.input(2)); });
}

}  // namespace assay::onnx
