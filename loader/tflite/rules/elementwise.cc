// Functions of each element, and of broadcast pairs of elements.
#include "loader/tflite/rules.h"
#include "lower/quantization.h"

namespace assay::tflite {
namespace {

void add_unary_rules(Rules& rules) {
  using enum Function;
  const std::pair<const char*, Function> functions[] = {{"ABS", abs},
                                                        {"CEIL", ceil},
                                                        {"COS", cos},
                                                        {"ELU", elu},
                                                        {"EXP", exp},
                                                        {"FLOOR", floor},
                                                        {"HARD_SWISH", hard_swish},
                                                        {"LOG", log},
                                                        {"LOGICAL_NOT", bit_not},
                                                        {"LOGISTIC", sigmoid},
                                                        {"NEG", negate},
                                                        {"RELU", relu},
                                                        {"ROUND", round_even},
                                                        {"RSQRT", rsqrt},
                                                        {"SIGN", sign},
                                                        {"SIN", sin},
                                                        {"SQRT", sqrt},
                                                        {"TANH", tanh}};
  for (const auto& row : functions) {
    rules.add(row.first, [row](LiteNode& node) { return unary(row.second, node.input(0)); });
  }
  rules.add("GELU", [](LiteNode& node) {
    return unary(node.option(gelu_options::kApproximate) ? gelu_tanh : gelu, node.input(0));
  });
  rules.add("LEAKY_RELU", [](LiteNode& node) {
    return binary(Operation::prelu, node.input(0), node.option(leaky_relu_options::kAlpha));
  });
  rules.add("RELU6", [](LiteNode& node) { return activate(Activation::relu6, node.input(0)); });
  rules.add("RELU_N1_TO_1",
            [](LiteNode& node) { return activate(Activation::relu_n1_to_1, node.input(0)); });
  rules.add("RELU_0_TO_1", [](LiteNode& node) { return clamp(node.input(0), 0.0, 1); });
  rules.add("SQUARE", [](LiteNode& node) { return node.input(0) * node.input(0); });
}

void add_binary_rules(Rules& rules) {
  const auto applying = [](Operation operation) {
    return [operation](LiteNode& node) {
      return node.activate(binary(operation, node.input(0), node.input(1)));
    };
  };
  using enum Operation;
  const std::pair<const char*, Operation> operations[] = {{"ADD", add},
                                                          {"ATAN2", atan2},
                                                          {"BITWISE_XOR", bit_xor},
                                                          {"DIV", divide},
                                                          {"FLOOR_DIV", floor_divide},
                                                          {"FLOOR_MOD", floor_remainder},
                                                          {"LOGICAL_AND", bit_and},
                                                          {"LOGICAL_OR", bit_or},
                                                          {"MUL", multiply},
                                                          {"POW", pow},
                                                          {"PRELU", prelu},
                                                          {"SUB", subtract}};
  for (const auto& [name, operation] : operations) rules.add(name, applying(operation));
  rules.add("STABLEHLO_ADD", applying(add));
  rules.add("STABLEHLO_MULTIPLY", applying(multiply));
  rules.add("STABLEHLO_MAXIMUM", applying(max), Serves::same_scale);
  rules.add("STABLEHLO_MINIMUM", applying(min), Serves::same_scale);
  rules.add("MAXIMUM", applying(max), Serves::quantized);
  rules.add("MINIMUM", applying(min), Serves::quantized);
  rules.add("RIGHT_SHIFT", [](LiteNode& node) {
    const Expr x = node.input(0);
    return binary(shift_right, x, clamp(node.input(1), 0.0, bit_width(x.dtype()) - 1));
  });
  rules.add("SQUARED_DIFFERENCE", [](LiteNode& node) {
    const Expr difference = node.input(0) - node.input(1);
    return difference * difference;
  });
  rules.add("ADD_N", [](LiteNode& node) {
    Expr sum = node.input(0);
    for (const Expr& term : node.inputs(1)) sum = sum + term;
    return sum;
  });
}

void add_comparison_rules(Rules& rules) {
  const auto add = [&](const char* name, Relation relation, int left) {
    rules.add(
        name,
        [=](LiteNode& node) { return compare(relation, node.input(left), node.input(1 - left)); },
        Serves::same_scale);
  };
  add("EQUAL", Relation::equal, 0);
  add("NOT_EQUAL", Relation::not_equal, 0);
  add("LESS", Relation::less, 0);
  add("LESS_EQUAL", Relation::less_equal, 0);
  add("GREATER", Relation::less, 1);
  add("GREATER_EQUAL", Relation::less_equal, 1);
}

Expr cast(LiteNode& node) {
  require(node.output_dtype() != DType::unknown, "it cannot make such a tensor");
  return convert(node.input(0), node.output_dtype());
}

Expr fake_quant(LiteNode& node) {
  using namespace fake_quant_options;
  const auto bound = [&](const Option<float>& which) {
    return node.builder().constant(Tensor::scalar(DType::f32, node.option(which)));
  };
  require(node.option(kMin) < node.option(kMax), "it cannot round to [{}, {}]", node.option(kMin),
          node.option(kMax));
  return fake_quantize(node.input(0), bound(kMin), bound(kMax), node.option(kNumBits),
                       node.option(kNarrowRange));
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  add_unary_rules(rules);
  add_binary_rules(rules);
  add_comparison_rules(rules);
  rules.add("FAKE_QUANT", fake_quant);
  rules.add("CAST", cast, Serves::quantized);
  rules.add("DEQUANTIZE", [](LiteNode& node) {
    require(is_float(node.input(0).dtype()), "its input has no scale");
    return cast(node);
  });
  // Sparse weights are made dense as they are read.
  rules.add(
      "DENSIFY", [](LiteNode& node) { return node.input(0); }, Serves::quantized);
}

}  // namespace assay::tflite
