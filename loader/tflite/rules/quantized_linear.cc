// Quantized and hybrid products. The plain rules give their geometry.
#include "kernels/fixed/hybrid.h"
#include "kernels/fixed/rescale.h"
#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"
#include "loader/tflite/rules/quantized.h"
#include "lower/quantization.h"

namespace assay::tflite {
namespace {

constexpr int kWeights = 1;

/// Where an operator has its operands, and its weights their output channels.
struct ProductRoles {
  int data = 0;
  int bias = 2;
  int channel_axis = 0;
};

/// Like LiteRT, this takes several scales for those of the output channels, whatever their axis.
std::vector<float> weight_scales(const LiteNode& node) {
  const QuantizationParameters& parameters = node.input_info(kWeights).quantization;
  require(static_cast<bool>(parameters), "its weights have no scale");
  if (parameters.block > 0) unsupported("its weights cannot be quantized by blocks");
  return {parameters.scales.begin(), parameters.scales.end()};
}

Expr centred_input(const LiteNode& node, int i) {
  const Expr x = node.input(i);
  require(is_integer(x.dtype()) && bit_width(x.dtype()) <= 16, "{} is not quantized", x.type());
  const QuantizationParameters& parameters = node.input_info(i).quantization;
  const Dims& zeros = parameters.zero_points;
  if (std::ranges::all_of(zeros, [](int64_t zero) { return zero == 0; })) return x;
  if (zeros.size() == 1) return node.builder().emit(Centre{input_affine(node, i).zero_point}, {x});
  const Expr each =
      node.builder().constant(Tensor::from_ints(x.dtype(), {std::ssize(zeros)}, zeros));
  return centred(x, along_axis(each, parameters.axis, x.rank()));
}

Expr bias_of(const LiteNode& node, ProductRoles roles) {
  const Expr bias = node.optional_input(roles.bias);
  return bias && bias.shape() == Shape{0} ? Expr() : bias;
}

/// The node's operands with other data, weights and bias.
Exprs operands_with(const LiteNode& node, ProductRoles roles, Expr x, Expr weights, Expr bias) {
  Exprs operands(roles.bias + 1);
  operands[0] = node.input(0);
  operands[roles.data] = x;
  operands[kWeights] = weights;
  operands[roles.bias] = bias;
  return operands;
}

Rescale rescaling(const LiteNode& node, ProductRoles roles, Expr bias) {
  const bool is_wide = bias && bias.dtype() == DType::i64;
  return {input_affine(node, roles.data).scale, weight_scales(node), result_range(node),
          is_wide ? Accumulator::int64 : Accumulator::int32};
}

/// Sums of 16-bit data take 64 bits unless the bias has 32, and a product takes its bias's width.
Expr bias_for_sums(const LiteNode& node, ProductRoles roles) {
  const Expr bias = bias_of(node, roles);
  if (bias || node.input(roles.data).dtype() != DType::i16) return bias;
  const Dim channels = node.input(kWeights).known_dim(roles.channel_axis);
  return node.builder().constant(Tensor::zeros(DType::i64, {channels}));
}

Expr integer_product(LiteNode& node, ProductRoles roles, bool is_dense) {
  const Expr bias = bias_for_sums(node, roles);
  Rescale how = rescaling(node, roles, bias);
  how.is_dense = is_dense && node.input(kWeights).dtype() != DType::i16;
  how.has_float_product = how.channels.size() == 1 && (is_dense || how.to.dtype == DType::u8);
  // LiteRT ignores the zero points of signed weights, except a dense layer's only one.
  const bool is_symmetric =
      is_signed(node.input(kWeights).dtype()) && (!is_dense || how.channels.size() > 1);
  const Expr weights = is_symmetric ? node.input(kWeights) : centred_input(node, kWeights);
  const Exprs operands = operands_with(node, roles, centred_input(node, roles.data), weights, bias);
  return emit_rounded(node, rescale(how), {node.unfused(operands).at(0)});
}

/// Old converters marked symmetric int8 weights as uint8.
Expr hybrid_weights(const LiteNode& node) {
  const Expr weights = node.input(kWeights);
  return weights.dtype() == DType::u8 ? convert(weights, DType::i8) : weights;
}

Expr emit_hybrid(const LiteNode& node, Hybrid how, Expr x, Expr weights, Expr bias) {
  const bool clamps = node.activation() < Activation::tanh;
  if (clamps) std::tie(how.low, how.high) = range_of(node.activation());
  const Expr y =
      node.builder().emit(hybrid_product(how), bias ? Exprs{x, weights, bias} : Exprs{x, weights});
  return clamps ? y : node.activate(y);
}

Expr hybrid_convolution(LiteNode& node, ProductRoles roles) {
  // The plain rule, on integers, ends with the product that is wanted.
  const Expr x = node.input(roles.data);
  const Expr sums =
      node.unfused(operands_with(node, roles, convert(x, DType::i16), hybrid_weights(node), {}))
          .at(0);
  const Graph& graph = node.builder().graph();
  const Node product = graph.nodes[graph.values[sums.id()].producer];

  Hybrid how{product.op, weight_scales(node), false, true};
  if (node.info().op == "CONV_2D") {
    const bool has_one_scale = std::ranges::min(how.scales) == std::ranges::max(how.scales);
    how.asymmetric = !has_one_scale || product.op->as<Conv>()->groups > 1;
    how.scales_in_turn = how.asymmetric;
  }
  return emit_hybrid(node, how, x, {node.builder(), product.inputs[kWeights]},
                     bias_of(node, roles));
}

Expr hybrid_fully_connected(LiteNode& node) {
  using namespace fully_connected_options;
  if (node.option(kWeightsFormat) != 0) unsupported("shuffled weights are not supported");
  Expr weights = hybrid_weights(node);
  require(weights.rank() == 2, "its weights {} are not a matrix", weights.type());
  Hybrid how{make_op(MatMul{.transpose_b = true}), {1}, true, true};
  if (const QuantizationParameters& parameters = node.input_info(kWeights).quantization;
      parameters.block > 0) {
    weights = dequantized(weights, parameters);
  } else {
    how.scales = weight_scales(node);
    how.asymmetric = node.option(kAsymmetricQuantizeInputs);
  }
  const Expr x = node.input(0);
  const bool keeps_axes = node.option(kKeepNumDims);
  const Expr rows = keeps_axes && x.rank() > 1 ? x : reshape(x, {-1, size_of(weights, 1)});
  const Expr y = emit_hybrid(node, how, rows, weights, bias_of(node, {}));
  return keeps_axes && x.rank() == 1 ? squeeze(y, {0}) : y;
}

Expr quantized_batch_matmul(LiteNode& node) {
  using namespace batch_mat_mul_options;
  const ProductRoles roles{.channel_axis = node.option(kAdjY) ? -2 : -1};
  const Expr x = node.input(0);
  if (is_float(x.dtype())) {
    const Hybrid how{make_op(MatMul{.transpose_b = node.option(kAdjY)}), weight_scales(node), true,
                     node.option(kAsymmetricQuantizeInputs)};
    return emit_hybrid(node, how, node.option(kAdjX) ? move_axis(x, -1, -2) : x,
                       hybrid_weights(node), {});
  }
  if (node.output_dtype() == DType::i32) return node.plain(node.inputs()).at(0);
  const Expr bias = bias_for_sums(node, roles);
  Rescale how = rescaling(node, roles, bias);
  how.has_float_product = true;
  Exprs operands{centred_input(node, 0), centred_input(node, kWeights)};
  if (bias) operands.push_back(bias);
  const Expr sums = node.builder().emit(MatMul{node.option(kAdjX), node.option(kAdjY)}, operands);
  return emit_rounded(node, rescale(how), {sums});
}

}  // namespace

void add_quantized_linear_rules(Rules& rules) {
  const std::pair<const char*, ProductRoles> convolutions[] = {
      {"CONV_2D", {}},
      {"DEPTHWISE_CONV_2D", {.channel_axis = 3}},
      {"TRANSPOSE_CONV", {.data = 2, .bias = 3}}};
  for (const auto& row : convolutions) {
    rules.add_quantized(row.first, [roles = row.second](LiteNode& node) {
      const bool is_hybrid = is_float(node.input(roles.data).dtype());
      return is_hybrid ? hybrid_convolution(node, roles) : integer_product(node, roles, false);
    });
  }
  rules.add_quantized("FULLY_CONNECTED", [](LiteNode& node) {
    const bool is_hybrid = is_float(node.input(0).dtype());
    return is_hybrid ? hybrid_fully_connected(node) : integer_product(node, {}, true);
  });
  rules.add_quantized("BATCH_MATMUL", quantized_batch_matmul);
}

}  // namespace assay::tflite
