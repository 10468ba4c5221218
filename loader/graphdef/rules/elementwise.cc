// Functions of each element, and of broadcast pairs of elements.
#include <cmath>

#include "kernels/elementwise/convert.h"
#include "kernels/movement/left_open.h"
#include "loader/graphdef/rules.h"
#include "lower/placement.h"

namespace assay::graphdef {
namespace {

Expr relu6(Expr x) { return clamp(x, 0.0, 6); }

void add_unary_rules(Rules& rules) {
  using F = Function;
  // clang-format off
  const std::pair<const char*, F> functions[] = {
      {"Abs", F::abs}, {"Acos", F::acos}, {"Acosh", F::acosh}, {"Asin", F::asin},
      {"Asinh", F::asinh}, {"Atan", F::atan}, {"Atanh", F::atanh}, {"Ceil", F::ceil},
      {"Cos", F::cos}, {"Cosh", F::cosh}, {"Elu", F::elu}, {"Erf", F::erf}, {"Exp", F::exp},
      {"Expm1", F::expm1}, {"Floor", F::floor}, {"Inv Reciprocal", F::reciprocal},
      {"Invert LogicalNot", F::bit_not}, {"Log", F::log}, {"Log1p", F::log1p}, {"Neg", F::negate},
      {"Relu", F::relu}, {"Rint Round", F::round_even}, {"Rsqrt", F::rsqrt},
      {"Sigmoid", F::sigmoid}, {"Sign", F::sign}, {"Sin", F::sin}, {"Sinh", F::sinh},
      {"Softplus", F::softplus}, {"Softsign", F::softsign}, {"Sqrt", F::sqrt}, {"Tan", F::tan},
      {"Tanh", F::tanh},
  };
  // clang-format on
  for (const auto& row : functions) {
    rules.add(row.first, [row](TfNode& node) { return unary(row.second, node.input(0)); });
  }
  const auto add = [&](const char* op, Expr (*function)(Expr)) {
    rules.add(op, [function](TfNode& node) { return function(node.input(0)); });
  };
  add("Erfc", [](Expr x) { return 1.0 - unary(F::erf, x); });
  add("IsFinite", [](Expr x) { return abs(x) < HUGE_VAL; });
  add("IsInf", [](Expr x) { return equal(abs(x), HUGE_VAL); });
  add("IsNan", [](Expr x) { return not_equal(x, x); });
  add("Relu6", relu6);
  add("Selu", [](Expr x) { return unary(F::elu, x, 1.6732632423543772) * 1.0507009873554805; });
  add("Square", [](Expr x) { return x * x; });
  rules.add("LeakyRelu", [](TfNode& node) {
    return binary(Operation::prelu, node.input(0), node.real("alpha", 0.2));
  });
}

/// TensorFlow's kernel clamps a shift that is out of range, but its definition leaves that open.
Expr shifted(Operation direction, Expr x, Expr places) {
  const Expr within = clamp(places, 0.0, bit_width(x.dtype()) - 1);
  return x.builder().emit(LeftOpen{}, {binary(direction, x, within), not_equal(within, places)});
}

Expr truncated_quotient(Expr a, Expr b) {
  return is_float(a.dtype()) ? unary(Function::trunc, convert(a / b, a.dtype())) : a / b;
}

/// TensorFlow rounds the quotient before it takes the floor.
Expr floored_quotient(Expr a, Expr b) {
  return is_float(a.dtype()) ? unary(Function::floor, convert(a / b, a.dtype()))
                             : binary(Operation::floor_divide, a, b);
}

Expr cross_product(Expr a, Expr b) {
  require(may_equal(a.dim(-1), 3) && may_equal(a.shape(), b.shape()),
          "{} and {} are not alike vectors of 3", a.type(), b.type());
  const auto turned = [](Expr x, const Dims& order) {
    return gather(x, integers(x.builder(), order), -1);
  };
  return turned(a, {1, 2, 0}) * turned(b, {2, 0, 1}) - turned(a, {2, 0, 1}) * turned(b, {1, 2, 0});
}

void add_binary_rules(Rules& rules) {
  using O = Operation;
  // clang-format off
  const std::pair<const char*, O> operations[] = {
      {"Add AddV2", O::add}, {"Sub", O::subtract}, {"Mul", O::multiply},
      {"Div RealDiv", O::divide}, {"Mod TruncateMod", O::remainder},
      {"FloorMod", O::floor_remainder}, {"Pow", O::pow}, {"Atan2", O::atan2},
      {"Maximum", O::max}, {"Minimum", O::min}, {"BitwiseAnd LogicalAnd", O::bit_and},
      {"BitwiseOr LogicalOr", O::bit_or}, {"BitwiseXor", O::bit_xor},
  };
  // clang-format on
  for (const auto& row : operations) {
    rules.add(row.first,
              [row](TfNode& node) { return binary(row.second, node.input(0), node.input(1)); });
  }
  const auto add = [&](const char* op, Expr (*function)(Expr, Expr)) {
    rules.add(op, [function](TfNode& node) {
      node.ignore({"incompatible_shape_error"});
      return function(node.input(0), node.input(1));
    });
  };
  add("Cross", cross_product);
  add("FloorDiv", floored_quotient);
  add("TruncateDiv", truncated_quotient);
  add("LeftShift", [](Expr a, Expr b) { return shifted(O::shift_left, a, b); });
  add("RightShift", [](Expr a, Expr b) { return shifted(O::shift_right, a, b); });
  add("SquaredDifference", [](Expr a, Expr b) {
    const Expr difference = a - b;
    return difference * difference;
  });
  add("DivNoNan", [](Expr a, Expr b) { return select(equal(b, 0.0), 0.0, a / b); });
  add("MulNoNan", [](Expr a, Expr b) { return select(equal(b, 0.0), 0.0, a * b); });
  add("Xdivy", [](Expr a, Expr b) { return select(equal(a, 0.0), 0.0, a / b); });
  add("Xlogy", [](Expr a, Expr b) { return select(equal(a, 0.0), 0.0, a * log(b)); });
  add("Xlog1py",
      [](Expr a, Expr b) { return select(equal(a, 0.0), 0.0, a * unary(Function::log1p, b)); });
  add("Equal", [](Expr a, Expr b) { return equal(a, b); });
  add("NotEqual", [](Expr a, Expr b) { return not_equal(a, b); });
  add("Less", [](Expr a, Expr b) { return a < b; });
  add("LessEqual", [](Expr a, Expr b) { return a <= b; });
  add("Greater", [](Expr a, Expr b) { return a > b; });
  add("GreaterEqual", [](Expr a, Expr b) { return a >= b; });
}

Expr sum_of_inputs(TfNode& node) {
  node.ignore({"shape"});
  Expr sum = node.input(0);
  for (const Expr& term : node.inputs(1)) sum = sum + term;
  return sum;
}

Expr bias_add(TfNode& node) {
  const Expr x = node.input(0);
  node.promise(0, x.shape());
  return x + (node.has_channels_last() ? node.input(1) : along_axis(node.input(1), 1, x.rank()));
}

Expr cast(TfNode& node) {
  const Expr x = node.input(0);
  const DType to = node.output_dtype();
  const bool narrows =
      is_float(x.dtype()) && is_float(to) && byte_width(to) < byte_width(x.dtype());
  if (node.flag("Truncate") && narrows) unsupported("a cast that truncates is not supported");
  return convert(x, to);
}

Expr bitcast(TfNode& node) {
  if (byte_width(node.input(0).dtype()) != byte_width(node.output_dtype())) {
    unsupported("types of different widths are not supported");
  }
  return node.builder().emit(Bitcast{node.output_dtype()}, {node.input(0)});
}

Expr select_rule(TfNode& node) {
  node.promise(0, node.input(1).shape());
  return select_rows(node.input(0), node.input(1), node.input(2));
}

}  // namespace

Expr fused_activation(TfNode& node, const std::string& name, Expr x) {
  if (name == "Relu6") return relu6(x);
  if (name == "LeakyRelu") return binary(Operation::prelu, x, node.real("leakyrelu_alpha", 0.2));
  using enum Function;
  const std::map<std::string, Function> functions = {
      {"Relu", relu}, {"Elu", elu},        {"Sigmoid", sigmoid},
      {"Tanh", tanh}, {"GeluExact", gelu}, {"GeluApproximate", gelu_tanh}};
  if (!functions.contains(name)) unsupported("a fused {} is not supported", name);
  return unary(functions.at(name), x);
}

void add_elementwise_rules(Rules& rules) {
  add_unary_rules(rules);
  add_binary_rules(rules);
  rules.add("AddN AccumulateNV2", sum_of_inputs);
  rules.add("BiasAdd BiasAddV1", bias_add);
  rules.add("Bitcast", bitcast);
  rules.add("Cast", cast);
  rules.add("ApproximateEqual", [](TfNode& node) {
    return abs(node.input(0) - node.input(1)) < node.real("tolerance", 1e-5);
  });
  rules.add("ClipByValue",
            [](TfNode& node) { return max(min(node.input(0), node.input(2)), node.input(1)); });
  rules.add("Select", select_rule);
  rules.add("SelectV2",
            [](TfNode& node) { return select(node.input(0), node.input(1), node.input(2)); });
}

}  // namespace assay::graphdef
