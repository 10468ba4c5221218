// Quantized operators other than products.
#include "loader/tflite/rules/quantized.h"

#include <cmath>
#include <set>

#include "kernels/fixed/bilinear.h"
#include "kernels/fixed/conversion.h"
#include "kernels/fixed/curves.h"
#include "kernels/fixed/fixed_math.h"
#include "kernels/fixed/fixed_softmax.h"
#include "lower/quantization.h"

namespace assay::tflite {
namespace {

Affine checked_affine(const TensorInfo& tensor, double scale, int64_t zero_point) {
  const DType dtype = tensor.type.dtype;
  require(is_integer(dtype) && bit_width(dtype) <= 32, "\"{}\" cannot be a quantized {}",
          tensor.name, dtype);
  const auto zero = static_cast<double>(zero_point);
  require(scale > 0 && zero >= lowest(dtype) && zero <= highest(dtype),
          "\"{}\" cannot have the scale {} and the zero point {} as {}", tensor.name, scale,
          zero_point, dtype);
  return {dtype, static_cast<float>(scale), zero_point};
}

Bounded whole_result(const LiteNode& node) { return Bounded::whole(affine_of(node.output_info())); }

/// LiteRT takes integers of 32 bits or more as they are, with or without a scale.
void add_narrow(Rules& rules, const std::string& op, const std::function<Expr(LiteNode&)>& rule) {
  rules.add_quantized(op, [rule](LiteNode& node) {
    const bool is_narrow = bit_width(node.input(0).dtype()) <= 16;
    return is_narrow ? rule(node) : node.plain(node.inputs()).at(0);
  });
}

void add_unary(Rules& rules, const std::string& op, const std::function<Rounded(LiteNode&)>& make) {
  add_narrow(rules, op,
             [make](LiteNode& node) { return emit_rounded(node, make(node), {node.input(0)}); });
}

void add_binary(Rules& rules, const std::string& op,
                const std::function<Rounded(const LiteNode&, const Affine&, const Affine&)>& make,
                int left = 0) {
  add_narrow(rules, op, [=](LiteNode& node) {
    require(bit_width(node.input(1).dtype()) <= 16, "{} is not quantized", node.input(1).type());
    return emit_rounded(node, make(node, input_affine(node, left), input_affine(node, 1 - left)),
                        {node.input(left), node.input(1 - left)});
  });
}

void add_activations(Rules& rules) {
  using enum Function;
  const std::pair<const char*, Function> curves[] = {
      {"ELU", elu},   {"EXP", exp},     {"HARD_SWISH", hard_swish}, {"LOG", log},
      {"SQRT", sqrt}, {"RSQRT", rsqrt}, {"LOGISTIC", sigmoid},      {"TANH", tanh}};
  for (const auto& row : curves) {
    add_unary(rules, row.first, [row](LiteNode& node) {
      return fixed::curve(row.second, input_affine(node), whole_result(node));
    });
  }
  add_unary(rules, "GELU", [](LiteNode& node) {
    return fixed::curve(node.option(gelu_options::kApproximate) ? gelu_tanh : gelu,
                        input_affine(node), whole_result(node));
  });

  const auto add_clamp = [&](const char* op, std::pair<float, float> range) {
    add_unary(rules, op, [range](LiteNode& node) {
      return fixed::leaky(1, input_affine(node),
                          Bounded::between(whole_result(node), range.first, range.second));
    });
  };
  add_clamp("RELU", range_of(Activation::relu));
  add_clamp("RELU6", range_of(Activation::relu6));
  add_clamp("RELU_N1_TO_1", range_of(Activation::relu_n1_to_1));
  add_clamp("RELU_0_TO_1", {0, 1});
  add_unary(rules, "ABS", [](LiteNode& node) {
    return fixed::leaky(-1, input_affine(node), whole_result(node));
  });
  add_unary(rules, "LEAKY_RELU", [](LiteNode& node) {
    return fixed::leaky(node.option(leaky_relu_options::kAlpha), input_affine(node),
                        whole_result(node));
  });

  add_unary(rules, "SOFTMAX", [](LiteNode& node) {
    return fixed::softmax(node.option(softmax_options::kBeta), input_affine(node),
                          whole_result(node));
  });
  add_unary(rules, "LOG_SOFTMAX", [](LiteNode& node) {
    return fixed::log_softmax(input_affine(node), whole_result(node));
  });
  add_unary(rules, "L2_NORMALIZATION", [](LiteNode& node) {
    return fixed::l2_normalize(input_affine(node), result_range(node));
  });
}

void add_arithmetic(Rules& rules) {
  add_binary(rules, "ADD", [](const LiteNode& node, const Affine& a, const Affine& b) {
    return fixed::add(a, b, result_range(node), false, node.option(add_options::kPotScaleInt16));
  });
  add_binary(rules, "SUB", [](const LiteNode& node, const Affine& a, const Affine& b) {
    return fixed::add(a, b, result_range(node), true, node.option(sub_options::kPotScaleInt16));
  });
  const std::pair<const char*, decltype(&fixed::multiply)> others[] = {
      {"MUL", fixed::multiply},
      {"DIV", fixed::divide},
      {"PRELU", fixed::prelu},
      {"SQUARED_DIFFERENCE", fixed::squared_difference}};
  for (const auto& row : others) {
    add_binary(rules, row.first, [row](const LiteNode& node, const Affine& a, const Affine& b) {
      return row.second(a, b, result_range(node));
    });
  }

  const auto add_comparison = [&](const char* op, Relation relation, int left) {
    const auto make = [relation](const LiteNode&, const Affine& a, const Affine& b) {
      return fixed::compare(relation, a, b);
    };
    add_binary(rules, op, make, left);
  };
  add_comparison("EQUAL", Relation::equal, 0);
  add_comparison("NOT_EQUAL", Relation::not_equal, 0);
  add_comparison("LESS", Relation::less, 0);
  add_comparison("LESS_EQUAL", Relation::less_equal, 0);
  add_comparison("GREATER", Relation::less, 1);
  add_comparison("GREATER_EQUAL", Relation::less_equal, 1);
}

/// They may repeat.
Dims reduced_axes(const LiteNode& node) {
  std::set<int64_t> axes;
  for (const int64_t axis : node.constant_integers(1))
    axes.insert(normalize_axis(axis, node.input(0).rank()));
  return {axes.begin(), axes.end()};
}

Expr total(LiteNode& node, bool is_mean) {
  const Expr x = node.input(0);
  const Dims axes = reduced_axes(node);
  Dim count = 1;
  for (const int64_t axis : axes) count = multiply_dims(count, x.known_dim(axis));
  require(count <= INT32_MAX, "it cannot sum {} elements in 32 bits", count);
  const Expr sums =
      reduce(Reduction::sum, convert(x, DType::i32), axes, node.option(reducer_options::kKeepDims));
  return emit_rounded(node, fixed::total(count, is_mean, input_affine(node), whole_result(node)),
                      {sums});
}

/// Pools keep the scale of their input, whatever the result declares.
Bounded pooled_range(const LiteNode& node) {
  Bounded range = result_range(node);
  range.zero_point = 0;
  return range;
}

Expr max_pool(LiteNode& node) {
  const Expr largest = node.unfused({node.input(0)}).at(0);
  if (node.activation() == Activation::none) return largest;
  const Bounded range = pooled_range(node);
  return clamp(largest, static_cast<double>(range.low), static_cast<double>(range.high));
}

Expr average_pool(LiteNode& node) {
  const Expr mean = node.unfused({convert(node.input(0), DType::f64)}).at(0);
  return emit_rounded(node, fixed::nearest(pooled_range(node)), {mean});
}

Expr concatenation(LiteNode& node) {
  Exprs parts = node.inputs();
  for (int i = 0; i < std::ssize(parts); ++i) {
    const QuantizationParameters& own = node.input_info(i).quantization;
    if (!own || !node.output_info().quantization || own == node.output_info().quantization)
      continue;
    parts[i] = emit_rounded(
        node, fixed::requantize_in_float(input_affine(node, i), whole_result(node)), {parts[i]});
  }
  return node.unfused(parts).at(0);
}

Expr quantize_or_requantize(LiteNode& node) {
  const Expr x = node.input(0);
  if (!is_float(x.dtype())) {
    return emit_rounded(node, fixed::requantize(input_affine(node), whole_result(node)), {x});
  }
  const TensorInfo& result = node.output_info();
  const QuantizationParameters& parameters = result.quantization;
  if (parameters.block > 0) unsupported("it cannot quantize by blocks");
  std::vector<Affine> channels;
  for (size_t i = 0; i < parameters.scales.size(); ++i) {
    channels.push_back(checked_affine(result, parameters.scales[i], parameters.zero_points[i]));
  }
  return emit_rounded(node, fixed::quantize(channels, parameters.axis), {x});
}

Expr embedding_lookup(LiteNode& node) {
  const Expr table = node.input(1);
  if (!is_float(node.output_dtype())) return node.plain({node.input(0), table}).at(0);
  // Only the rows that are looked up are widened.
  const auto rows_of = [&](Expr all) { return gather(all, node.input(0)); };
  const QuantizationParameters& parameters = node.input_info(1).quantization;
  require(static_cast<bool>(parameters), "its table has no scale");
  const Expr rows = rows_of(table.dtype() == DType::u8 ? convert(table, DType::i8) : table);
  const Dim count = std::ssize(parameters.scales);
  const Expr scales =
      node.builder().constant(Tensor::from_doubles(DType::f32, {count}, parameters.scales));
  if (count == 1) return dequantize(rows, {per_tensor(scales)}, node.output_dtype());
  if (parameters.block == 0 && parameters.axis != 0)
    unsupported("its scales must be those of its rows");
  const Expr own = rows_of(reshape(scales, {size_of(table, 0), -1, 1}));
  const Expr blocks = reshape(rows, {size_of(own, 0), size_of(own, 1), -1});
  return reshape(dequantize(blocks, {own}, node.output_dtype()), {shape_of(rows)});
}

}  // namespace

Affine affine_of(const TensorInfo& tensor) {
  const double scale = tensor.scale();
  return checked_affine(tensor, scale, tensor.zero_point());
}

std::pair<float, float> range_of(Activation activation) {
  switch (activation) {
    case Activation::none:
      return {-HUGE_VALF, HUGE_VALF};
    case Activation::relu:
      return {0, HUGE_VALF};
    case Activation::relu6:
      return {0, 6};
    case Activation::relu_n1_to_1:
      return {-1, 1};
    default:
      unsupported("on quantized tensors, a fused activation must be a clamp");
  }
}

Bounded result_range(const LiteNode& node) {
  const auto [low, high] = range_of(node.activation());
  return Bounded::between(affine_of(node.output_info()), low, high);
}

Expr emit_rounded(const LiteNode& node, Rounded op, const Exprs& operands) {
  op.rounding = parse_rounding(node.rounding()).value_or(Rounding::reference);
  // The operands of a recurrent cell are those of its loop.
  return operands.at(0).builder().emit(std::move(op), operands);
}

Expr dequantized(Expr x, const QuantizationParameters& parameters) {
  require(static_cast<bool>(parameters), "{} has no scale", x.type());
  const Dims count{std::ssize(parameters.scales)};
  const Quantization each{
      x.builder().constant(Tensor::from_doubles(DType::f32, count, parameters.scales)),
      x.builder().constant(Tensor::from_ints(DType::i64, count, parameters.zero_points))};
  if (parameters.block == 0) return dequantize(x, per_axis(each, x, parameters.axis));
  const Expr blocks = reshape(x, {-1, static_cast<double>(parameters.block)});
  return reshape(dequantize(blocks, per_axis(each, blocks, 0)), {shape_of(x)});
}

void add_quantized_rules(Rules& rules) {
  add_activations(rules);
  add_arithmetic(rules);
  add_narrow(rules, "MEAN", [](LiteNode& node) { return total(node, true); });
  add_narrow(rules, "SUM", [](LiteNode& node) { return total(node, false); });
  add_unary(rules, "REDUCE_PROD", [](LiteNode& node) {
    return fixed::running_product(reduced_axes(node), node.option(reducer_options::kKeepDims),
                                  input_affine(node), whole_result(node));
  });
  add_narrow(rules, "MAX_POOL_2D", max_pool);
  add_narrow(rules, "AVERAGE_POOL_2D", average_pool);
  add_narrow(rules, "CONCATENATION", concatenation);
  add_narrow(rules, "RESIZE_BILINEAR", [](LiteNode& node) {
    using namespace resize_bilinear_options;
    return emit_rounded(
        node, fixed::resize_bilinear(node.option(kAlignCorners), node.option(kHalfPixelCenters)),
        {node.input(0), reshape(node.input(1), {-1})});
  });
  rules.add_quantized("QUANTIZE", quantize_or_requantize);
  rules.add_quantized("DEQUANTIZE", [](LiteNode& node) {
    const Expr x = node.input(0);
    const QuantizationParameters& parameters = node.input_info(0).quantization;
    const bool has_offset = parameters.zero_points.size() == 1 && parameters.zero_points[0] != 0;
    return has_offset ? emit_rounded(node, fixed::dequantize(input_affine(node)), {x})
                      : dequantized(x, parameters);
  });
  rules.add_quantized("EMBEDDING_LOOKUP", embedding_lookup);
}

}  // namespace assay::tflite
