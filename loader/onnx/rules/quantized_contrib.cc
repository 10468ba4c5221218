// The operators on quantized activations that onnxruntime's quantizer and optimizer write.
#include <algorithm>

#include "kernels/linear/matmul.h"
#include "kernels/reduction/normalize.h"
#include "kernels/reduction/pool.h"
#include "loader/onnx/rules/common.h"
#include "loader/onnx/rules/quantization.h"

namespace assay::onnx {
namespace {

using Map = std::function<Expr(Expr)>;

/// Input `i` as real numbers, by the scale and zero point that follow it.
Expr real_input(OnnxNode& node, int i) {
  return dequantize(node.input(i), read_quantization(node, i + 1));
}

Expr as_real(Expr q) { return convert(q, DType::f32); }

Expr real_zero_point(const Quantization& of) {
  return of.zero_point ? as_real(of.zero_point) : literal_like(of.scale, 0);
}

/// Some of these operators add the zero point before they round, which decides the way of a tie.
Expr quantize_offset(Expr x, const Quantization& to, DType type) {
  const Expr steps = in_steps(x, to.scale);
  return round_steps(scale_and_add(steps, literal_like(steps, 1), real_zero_point(to)), {}, {type});
}

/// For operators whose inputs are x, its scale and zero point, and those of the result.
Expr through_reals(OnnxNode& node, const Map& function) {
  const Expr y = as_real(function(real_input(node, 0)));
  return quantize(y, read_quantization(node, 3), {node.input(0).dtype()});
}

/// Runs `function`, which takes the channels first, on input 0.
Expr in_layout(OnnxNode& node, const Map& function) {
  if (!node.flag("channels_last", false)) return function(node.input(0));
  return move_axis(function(move_axis(node.input(0), -1, 1)), 1, -1);
}

// The zero points are folded into one constant, so the terms round before they cancel.
Expr qlinear_add(OnnxNode& node) {
  const Quantization a = read_quantization(node, 1);
  const Quantization b = read_quantization(node, 4);
  const Quantization y = read_quantization(node, 6);
  const Expr a_ratio = in_steps(a.scale, y.scale);
  const Expr b_ratio = in_steps(b.scale, y.scale);
  const Expr zeros = as_real(a_ratio * real_zero_point(a) + as_real(b_ratio * real_zero_point(b)));
  const Expr rest = scale_and_add(node.input(3), b_ratio, as_real(real_zero_point(y) - zeros));
  return round_steps(scale_and_add(node.input(0), a_ratio, rest), {}, {node.input(0).dtype()});
}

Expr qlinear_mul(OnnxNode& node) {
  return quantize_offset(as_real(real_input(node, 0) * real_input(node, 3)),
                         read_quantization(node, 6), node.input(0).dtype());
}

Expr qlinear_concat(OnnxNode& node) {
  const Quantize how{node.input(1).dtype()};
  node.promise(0, {how.to});
  Exprs parts;
  for (int i = 2; i < node.input_count(); i += 3) {
    parts.push_back(quantize(real_input(node, i), read_quantization(node, 0), how));
  }
  return concat(parts, node.integer("axis"));
}

Expr qlinear_where(OnnxNode& node) {
  const Quantize how{node.input(1).dtype()};
  node.promise(0, {how.to});
  const Expr chosen = select(node.input(0), real_input(node, 1), real_input(node, 4));
  return quantize(chosen, read_quantization(node, 7), how);
}

Expr qlinear_softmax(OnnxNode& node) {
  return through_reals(node, [&](Expr x) {
    const int axis = normalize_axis(node.integer("axis", -1), x.rank());
    const int last = node.integer("opset") < 13 ? x.rank() : axis + 1;
    return node.builder().emit(Softmax{axis_range(axis, last)}, {x});
  });
}

Expr qlinear_average_pool(OnnxNode& node) {
  const Pool op{Pooling::average, pool_windows(node), node.flag("count_include_pad", false)};
  return in_layout(node, [&](Expr q) {
    const Expr mean = node.builder().emit(op, {dequantize(q, read_quantization(node, 1))});
    return quantize_offset(as_real(mean), read_quantization(node, 3), q.dtype());
  });
}

Expr qlinear_global_average_pool(OnnxNode& node) {
  const int first = node.flag("channels_last", false) ? 1 : 2;
  const Expr q = node.input(0);
  const Dims axes = axis_range(first, first + q.rank() - 2);
  const Quantization from = read_quantization(node, 1);
  const Quantization to = read_quantization(node, 3);
  const Expr sums =
      reduce(Reduction::sum, convert(centred(q, from.zero_point), DType::i32), axes, true);
  Expr count = integers(node.builder(), {1});
  for (const int64_t axis : axes) count = count * size_of(q, axis);
  const Expr step = product_scale(to.scale, as_real(squeeze(count, {0})));
  return requantize(sums, from.scale, {step, to.zero_point}, {q.dtype()});
}

Expr nhwc_max_pool(OnnxNode& node) {
  Windows windows = pool_windows(node);
  std::rotate(windows.begin() + 1, windows.begin() + 2, windows.end());
  return node.builder().emit(Pool{Pooling::max, windows}, {node.input(0)});
}

Expr qgemm(OnnxNode& node) {
  const Quantize how{node.has_input(7) ? node.input(8).dtype() : DType::f32};
  node.promise(0, {how.to, Shape::of_rank(2)});
  const MatMul op{node.flag("transA", false), node.flag("transB", false)};
  const Expr a = node.input(0);
  const Expr b = node.input(3);
  require(a.rank() == 2 && b.rank() == 2, "{} and {} are not both matrices", a.type(), b.type());
  Exprs operands{centred(a, per_tensor(node.optional_input(2))),
                 centred(b, per_axis(node.optional_input(5), b, op.transpose_b ? 0 : 1))};
  if (node.has_input(6)) operands.push_back(node.input(6));
  const Expr sums = node.builder().emit(op, operands);
  const Expr a_scale = as_real(scaled(per_tensor(node.input(1)), node.real("alpha", 1)));
  const Expr scale = product_scale(a_scale, node.input(4));
  if (!node.has_input(7)) return dequantize(sums, {scale});
  return requantize(sums, scale, read_quantization(node, 7), how);
}

/// The product of two quantized matrices as real numbers of the type of their scales.
Expr real_product(Expr a, const Quantization& of_a, Expr b, const Quantization& of_b, Expr bias) {
  const Expr sums = integer_matmul(a, of_a.zero_point, b, of_b.zero_point);
  const Expr y = dequantize(sums, {product_scale(per_row(of_a.scale), per_column(of_b.scale))});
  return a.builder().declare(bias ? y + bias : y, of_b.scale.dtype());
}

}  // namespace

void add_quantized_contrib_rules(Rules& rules) {
  const auto add = [&](const std::string& op, std::function<Expr(OnnxNode&)> rule) {
    rules.add("com.microsoft." + op, std::move(rule));
  };
  add("QuantizeLinear", quantize_linear);
  add("DequantizeLinear", dequantize_linear);
  add("NhwcMaxPool", nhwc_max_pool);
  add("QGemm", qgemm);
  add("QLinearAdd", qlinear_add);
  add("QLinearAveragePool", qlinear_average_pool);
  add("QLinearConcat", qlinear_concat);
  add("QLinearGlobalAveragePool", qlinear_global_average_pool);
  add("QLinearMul", qlinear_mul);
  add("QLinearSoftmax", qlinear_softmax);
  add("QLinearWhere", qlinear_where);
  add("QLinearConv", [](OnnxNode& node) {
    node.promise(0, {node.input(7).dtype()});
    return in_layout(node, [&](Expr x) { return qlinear_conv(node, x); });
  });
  add("QLinearLeakyRelu", [](OnnxNode& node) {
    const double alpha = node.real("alpha", 0.01);
    return through_reals(node, [&](Expr x) { return binary(Operation::prelu, x, alpha); });
  });
  add("QLinearSigmoid", [](OnnxNode& node) {
    return through_reals(node, [](Expr x) { return unary(Function::sigmoid, x); });
  });
  add("QLinearReduceMean", [](OnnxNode& node) {
    return through_reals(node, [&](Expr x) {
      const Dims axes = node.integers("axes", Dims());
      return reduce(Reduction::mean, x, axes.empty() ? axis_range(0, x.rank()) : axes,
                    node.flag("keepdims", true));
    });
  });
  add("MatMulIntegerToFloat", [](OnnxNode& node) {
    node.promise(0, {node.input(3).dtype()});
    return real_product(node.input(0), {node.input(2), node.optional_input(4)}, node.input(1),
                        {node.input(3), node.optional_input(5)}, node.optional_input(6));
  });
  add("DynamicQuantizeMatMul", [](OnnxNode& node) {
    const Quantization found = spanning(node.input(0));
    return real_product(quantize(node.input(0), found, {DType::u8}), found, node.input(1),
                        {node.input(2), node.optional_input(3)}, node.optional_input(4));
  });
}

}  // namespace assay::onnx
