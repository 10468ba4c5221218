// Matrix products and convolutions.
#include "lower/linear.h"

#include "kernels/linear/conv.h"
#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"
#include "loader/onnx/rules/common.h"

namespace assay::onnx {
namespace {

Windows filter_windows(OnnxNode& node, Expr filter) {
  if (node.has("kernel_shape")) return read_windows(node, node.integers("kernel_shape"));
  require(filter.rank() > 2, "the filter {} has no spatial axis", filter.type());
  const Dims& dims = filter.shape().dims();
  return read_windows(node, Dims(dims.begin() + 2, dims.end()));
}

Exprs with_bias(Expr x, Expr filter, Expr bias) {
  return bias ? Exprs{x, filter, bias} : Exprs{x, filter};
}

Expr conv_transpose(OnnxNode& node) {
  ConvTranspose op{.windows = filter_windows(node, node.input(1))};
  const auto spatial = std::ssize(op.windows);
  op.output_padding = node.integers("output_padding", Dims(spatial, 0));
  op.output_size = node.integers("output_shape", Dims());
  if (std::ssize(op.output_size) == spatial + 2) {  // with the batch and the channels
    op.output_size.erase(op.output_size.begin(), op.output_size.begin() + 2);
  }
  op.groups = node.integer("group", 1);
  return node.builder().emit(op, with_bias(node.input(0), node.input(1), node.optional_input(2)));
}

}  // namespace

Expr convolution(OnnxNode& node, Expr x, Expr filter, Expr bias) {
  const Conv op{filter_windows(node, filter), node.integer("group", 1)};
  return node.builder().emit(op, with_bias(x, filter, bias));
}

Expr gemm(OnnxNode& node) {
  node.ignore({"broadcast"});
  const Expr a = node.input(0);
  const Expr b = node.input(1);
  node.promise(0, {a.dtype(), Shape::of_rank(2)});
  require(a.rank() == 2 && b.rank() == 2, "{} and {} are not both matrices", a.type(), b.type());
  const MatMul op{node.flag("transA", false), node.flag("transB", false)};
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  const Expr bias = node.has_input(2) && beta != 0 ? scaled(node.input(2), beta) : Expr();
  if (alpha == 1) return node.builder().emit(op, with_bias(a, b, bias));
  const Expr product = scaled(node.builder().emit(op, {a, b}), alpha);
  return bias ? product + bias : product;
}

void add_linear_rules(Rules& rules) {
  rules.add("Conv", [](OnnxNode& node) {
    return convolution(node, node.input(0), node.input(1), node.optional_input(2));
  });
  rules.add("ConvTranspose", conv_transpose);
  rules.add("Gemm", gemm);
  rules.add("MatMul", [](OnnxNode& node) { return matmul(node.input(0), node.input(1)); });
}

}  // namespace assay::onnx
