// The standard's quantized operators.
#include "loader/onnx/rules/quantization.h"

#include "loader/onnx/rules/common.h"
#include "loader/onnx/tensor_proto.h"
#include "lower/linear.h"

namespace assay::onnx {
namespace {

/// An attribute that names a type, where 0 also means that it is not given.
DType type_or(OnnxNode& node, std::string_view name, DType otherwise) {
  const int64_t code = node.integer(name, 0);
  return code == 0 ? otherwise : dtype_from_code(code);
}

/// Applies `function` to `x` with the node's scale and zero point: per tensor, axis or block.
Expr at_granularity(OnnxNode& node, Expr x, const Quantization& given,
                    const std::function<Expr(Expr, const Quantization&)>& function) {
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  if (block == 0 || given.scale.rank() == 0) return function(x, per_axis(given, x, axis));
  return by_blocks(x, given, axis, block, function);
}

Exprs dynamic_quantize_linear(OnnxNode& node) {
  const Expr x = node.input(0);
  node.promise(0, {DType::u8, x.shape()});
  node.promise(1, {DType::f32, Dims()});
  node.promise(2, {DType::u8, Dims()});
  require(x.dtype() == DType::f32, "it takes f32, not {}", x.type());
  const Quantization found = spanning(x);
  return {quantize(x, found, {DType::u8}), found.scale, found.zero_point};
}

Expr integer_conv(OnnxNode& node, Expr x, Expr x_zero_point, Expr w, Expr w_zero_point, Expr bias) {
  // Padding holds the zero point, which is 0 once the data is centred.
  return convolution(node, centred(x, per_tensor(x_zero_point)),
                     centred(w, per_axis(w_zero_point, w, 0)), bias);
}

Expr qlinear_matmul(OnnxNode& node) {
  const Quantize how{node.input(7).dtype()};
  node.promise(0, {how.to});
  const Expr sums = integer_matmul(node.input(0), node.input(2), node.input(3), node.input(5));
  const Expr scale = product_scale(per_row(node.input(1)), per_column(node.input(4)));
  return requantize(sums, scale, {per_row(node.input(6)), per_row(node.input(7))}, how);
}

}  // namespace

Quantization read_quantization(OnnxNode& node, int first) {
  return {per_tensor(node.input(first)), per_tensor(node.optional_input(first + 1))};
}

Expr per_row(Expr parameter) {
  if (!parameter || parameter.rank() != 1) return parameter;
  return parameter.known_dim(0) == 1 ? per_tensor(parameter) : unsqueeze(parameter, {1});
}

Expr per_column(Expr parameter) {
  const bool is_single = parameter && parameter.rank() == 1 && parameter.known_dim(0) == 1;
  return is_single ? per_tensor(parameter) : parameter;
}

Expr integer_matmul(Expr a, Expr a_zero_point, Expr b, Expr b_zero_point) {
  a = centred(a, per_row(a_zero_point));
  b = centred(b, per_column(b_zero_point));
  if (is_integer(a.dtype()) && is_integer(b.dtype())) return matmul(a, b);
  return matmul(convert(a, DType::f32), convert(b, DType::f32));  // float8 sums in float32
}

Expr quantize_linear(OnnxNode& node) {
  const Expr zero_point = node.optional_input(2);
  const Quantize how{type_or(node, "output_dtype", zero_point ? zero_point.dtype() : DType::u8),
                     node.flag("saturate", true)};
  require(!zero_point || zero_point.dtype() == how.to, "the zero point must be {}", how.to);
  Expr x = node.input(0);
  Expr scale = node.input(1);
  node.promise(0, {how.to, x.shape()});
  // The scale's type is the default precision, but an integer or a bare exponent holds no quotient.
  const DType precision =
      type_or(node, "precision", is_half(scale.dtype()) ? scale.dtype() : DType::f32);
  if (is_float(x.dtype()) && unit_roundoff(precision) > unit_roundoff(x.dtype())) {
    x = convert(x, precision);
  }
  if (scale.dtype() == DType::f32 && is_half(precision)) scale = convert(scale, precision);
  return at_granularity(node, x, {scale, zero_point}, [&](Expr part, const Quantization& to) {
    return quantize(part, to, how, precision);
  });
}

Expr dequantize_linear(OnnxNode& node) {
  const Expr q = node.input(0);
  const Quantization given{node.input(1), node.optional_input(2)};
  const DType scale_type = given.scale.dtype();
  const DType to =
      type_or(node, "output_dtype", scale_type == DType::f8e8m0 ? DType::f32 : scale_type);
  node.promise(0, {to, q.shape()});
  return at_granularity(node, q, given, [&](Expr part, const Quantization& from) {
    return dequantize(part, from, to);
  });
}

Expr qlinear_conv(OnnxNode& node, Expr x) {
  const Expr sums =
      integer_conv(node, x, node.input(2), node.input(3), node.input(5), node.optional_input(8));
  const Expr scale = product_scale(per_tensor(node.input(1)), per_axis(node.input(4), sums, 1));
  return requantize(sums, scale, read_quantization(node, 6), {node.input(7).dtype()});
}

void add_quantization_rules(Rules& rules) {
  rules.add("QuantizeLinear", quantize_linear);
  rules.add("DequantizeLinear", dequantize_linear);
  rules.add("DynamicQuantizeLinear", dynamic_quantize_linear);
  rules.add("MatMulInteger", [](OnnxNode& node) {
    node.promise(0, {DType::i32});
    return integer_matmul(node.input(0), node.optional_input(2), node.input(1),
                          node.optional_input(3));
  });
  rules.add("ConvInteger", [](OnnxNode& node) {
    node.promise(0, {DType::i32});
    return integer_conv(node, node.input(0), node.optional_input(2), node.input(1),
                        node.optional_input(3), {});
  });
  rules.add("QLinearMatMul", qlinear_matmul);
  rules.add("QLinearConv", [](OnnxNode& node) {
    node.promise(0, {node.input(7).dtype()});
    return qlinear_conv(node, node.input(0));
  });
}

}  // namespace assay::onnx
