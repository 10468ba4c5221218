// Arithmetic, logic, comparisons and activations.
#include "loader/caffe2/fills.h"
#include "loader/caffe2/rules.h"
#include "lower/normalization.h"

namespace assay::caffe2 {
namespace {

/// With `broadcast`, it may be lined up with a given axis of the first. Otherwise as in NumPy.
Expr second_operand(BlobNode& node) {
  const Expr b = node.input(1);
  int64_t axis = node.integer("axis", -1);
  if (node.has("axis_str")) {
    const size_t letter = node.text("order", "NCHW").find(node.text("axis_str", ""));
    require(letter != std::string::npos, "axis_str is no letter of the order");
    axis = static_cast<int64_t>(letter);
  }
  return node.flag("broadcast", false) && axis != -1 ? aligned_with(node.input(0), axis, b) : b;
}

Expr elementwise_linear(BlobNode& node) {
  const Expr x = node.input(0);
  const Expr rows = flattened_from(x, node.integer("axis", 1));
  return reshape(affine(rows, node.input(1), node.input(2)), {shape_of(x)});
}

Expr box_cox(BlobNode& node) {
  node.ignore({"min_block_size"});
  const Expr power = reshape(node.input(1), {-1.0});
  const Expr x = max(flattened_from(node.input(0), 1) + reshape(node.input(2), {-1.0}), 1e-6F);
  const Expr is_log = equal(power, 0.0);
  const Expr y =
      select(is_log, log(x), (binary(Operation::pow, x, power) - 1.0) / select(is_log, 1.0, power));
  return reshape(y, {shape_of(node.input(0))});
}

Expr logit(BlobNode& node) {
  const auto margin = static_cast<float>(node.real("eps", 1e-6));
  const Expr p = clamp(node.input(0), margin, 1 - margin);
  return log(p / (1.0 - p));
}

/// The number of boundaries below each element.
Expr bucketize(BlobNode& node) {
  const Expr is_above = unsqueeze(node.input(0), {-1}) > node.floats(node.reals("boundaries"));
  return reduce(Reduction::sum, convert(is_above, DType::i32), {-1});
}

void add_functions(Rules& rules) {
  using F = Function;
  // clang-format off
  const std::pair<const char*, F> functions[] = {
      {"Abs", F::abs}, {"Ceil", F::ceil}, {"Cos", F::cos}, {"Erf", F::erf}, {"Exp", F::exp},
      {"Floor", F::floor}, {"Log", F::log}, {"Log1p", F::log1p}, {"Mish", F::mish},
      {"Negative", F::negate}, {"Not", F::bit_not}, {"Reciprocal", F::reciprocal},
      {"Relu", F::relu}, {"Rsqrt", F::rsqrt}, {"Sigmoid", F::sigmoid}, {"Sign", F::sign},
      {"Sin", F::sin}, {"Softplus", F::softplus}, {"Softsign", F::softsign}, {"Sqrt", F::sqrt},
      {"Swish", F::swish}, {"Tanh", F::tanh},
  };
  // clang-format on
  for (const auto& [op, function] : functions) rules.add(op, function);
  rules.add("Clip", [](BlobNode& node) {
    return clamp(node.input(0), node.real("min", lowest(DType::f32)),
                 node.real("max", highest(DType::f32)));
  });
  rules.add("Elu",
            [](BlobNode& node) { return unary(F::elu, node.input(0), node.real("alpha", 1)); });
  rules.add("Gelu", [](BlobNode& node) {
    return unary(node.flag("fast_gelu", false) ? F::gelu_tanh : F::gelu, node.input(0));
  });
  rules.add("HardSigmoid", [](BlobNode& node) {
    return unary(F::hard_sigmoid, node.input(0), node.real("alpha", 0.2), node.real("beta", 0.5));
  });
  rules.add("LeakyRelu", [](BlobNode& node) {
    return binary(Operation::prelu, node.input(0), node.real("alpha", 0.01));
  });
  rules.add("Logit", logit);
  rules.add("PRelu", [](BlobNode& node) {
    const Expr slopes = reshape(node.input(1), {-1.0});
    return binary(Operation::prelu, node.input(0), per_channel(node, slopes));
  });
  rules.add("ReplaceNaN", [](BlobNode& node) {
    const Expr x = node.input(0);
    return select(not_equal(x, x), node.real("value", 0), x);
  });
  rules.add("Scale", [](BlobNode& node) { return scaled(node.input(0), node.real("scale", 1)); });
  rules.add("Selu", [](BlobNode& node) {
    return unary(F::elu, node.input(0), node.real("alpha", 1.6732632423543772)) *
           node.real("scale", 1.0507009873554805);
  });
  rules.add("Sqr", [](BlobNode& node) { return node.input(0) * node.input(0); });
}

void add_operations(Rules& rules) {
  using O = Operation;
  const std::pair<const char*, O> operations[] = {
      {"Add", O::add},     {"Sub", O::subtract}, {"Mul", O::multiply}, {"Div", O::divide},
      {"And", O::bit_and}, {"Or", O::bit_or},    {"Xor", O::bit_xor}};
  for (const auto& row : operations) {
    rules.add(row.first, [operation = row.second](BlobNode& node) {
      return binary(operation, node.input(0), second_operand(node));
    });
  }
  rules.add("EQ", [](BlobNode& node) { return equal(node.input(0), second_operand(node)); });
  rules.add("NE", [](BlobNode& node) { return not_equal(node.input(0), second_operand(node)); });
  rules.add("LT", [](BlobNode& node) { return node.input(0) < second_operand(node); });
  rules.add("LE", [](BlobNode& node) { return node.input(0) <= second_operand(node); });
  rules.add("GT", [](BlobNode& node) { return node.input(0) > second_operand(node); });
  rules.add("GE", [](BlobNode& node) { return node.input(0) >= second_operand(node); });
  rules.add("Pow", [](BlobNode& node) {
    return binary(O::pow, node.input(0),
                  node.input_count() > 1 ? Operand(second_operand(node)) : node.real("exponent"));
  });
  rules.add("Mod", [](BlobNode& node) {
    return binary(node.flag("sign_follow_divisor", false) ? O::floor_remainder : O::remainder,
                  node.input(0), number(node.integer("divisor")));
  });
  rules.add("Sum", [](BlobNode& node) { return fold(node, O::add); });
  rules.add("SumRelu", [](BlobNode& node) { return unary(Function::relu, fold(node, O::add)); });
  rules.add("Max", [](BlobNode& node) { return fold(node, O::max); });
  rules.add("Min", [](BlobNode& node) { return fold(node, O::min); });
  rules.add("Mean", [](BlobNode& node) { return fold(node, O::add) / node.input_count(); });
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  add_functions(rules);
  add_operations(rules);
  rules.add("BatchBoxCox", box_cox);
  rules.add("Bucketize", bucketize);
  rules.add("Cast", [](BlobNode& node) {
    node.ignore({"from_type"});
    return convert(node.input(0), type_argument(node, "to", DType::f32));
  });
  rules.add("ElementwiseLinear", elementwise_linear);
  rules.add("FloatToHalf", [](BlobNode& node) { return convert(node.input(0), DType::f16); });
  rules.add("HalfToFloat", [](BlobNode& node) { return convert(node.input(0), DType::f32); });
  rules.add("Where",
            [](BlobNode& node) { return select(node.input(0), node.input(1), node.input(2)); });
}

}  // namespace assay::caffe2
