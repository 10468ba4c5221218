// Activations, and arithmetic on whole blobs.
#include <cmath>

#include "loader/caffe/rules.h"
#include "lower/normalization.h"

namespace assay::caffe {
namespace {

Expr scaled_and_shifted(BlobNode& node) {
  const double scale = node.real("scale", 1);
  const double shift = node.real("shift", 0);
  return shift == 0 ? scaled(node.input(0), scale) : multiply_add(node.input(0), scale, shift);
}

double log_of_base(BlobNode& node) {
  const double base = node.real("base", -1);
  require(base > 0 || base == -1, "the base is {}", base);
  return base == -1 ? 1 : std::log(base);
}

Expr rectified(BlobNode& node) {
  const double slope = node.real("negative_slope", 0);
  return slope == 0 ? unary(Function::relu, node.input(0))
                    : binary(Operation::prelu, node.input(0), slope);
}

Expr prelu(BlobNode& node) {
  const Expr x = node.input(0);
  const Expr slopes = node.weights(0, {node.flag("channel_shared", false) ? 1 : x.dim(1)});
  return binary(Operation::prelu, x, along_axis(slopes, 1, x.rank()));
}

Expr eltwise(BlobNode& node) {
  node.ignore({"stable_prod_grad"});
  const auto operation = node.choice<Operation>(
      "operation",
      {{"SUM", Operation::add}, {"PROD", Operation::multiply}, {"MAX", Operation::max}});
  const std::vector<double> factors = node.reals("coeff");
  if (factors.empty() || operation != Operation::add) return fold(node, operation);
  require(std::ssize(factors) == node.input_count(), "it has {} of coeff for {} inputs",
          factors.size(), node.input_count());
  Expr sum = scaled(node.input(0), factors[0]);
  for (int i = 1; i < node.input_count(); ++i) sum = sum + scaled(node.input(i), factors[i]);
  return sum;
}

/// Weights of Scale or Bias, which span `num_axes` of the input, or those of a second input.
Expr spanning_weights(BlobNode& node, int i) {
  if (node.input_count() > 1) return node.weights(i, node.input(1).shape().dims());
  const Expr x = node.input(0);
  const int64_t count = node.integer("num_axes", 1);
  if (count == 0) return node.weights(i, {});
  const int first = normalize_axis(node.integer("axis", 1), x.rank());
  require(count >= -1 && first + count <= x.rank(), "{} has no {} axes from axis {}", x.type(),
          count, first);
  const Dims& dims = x.shape().dims();
  return node.weights(
      i, Dims(dims.begin() + first, count < 0 ? dims.end() : dims.begin() + first + count));
}

Expr in_line(BlobNode& node, Expr operand) {
  node.ignore({"num_axes"});
  return aligned_with(node.input(0), node.integer("axis", 1), operand);
}

Expr second_operand(BlobNode& node) {
  return in_line(node, node.input_count() > 1 ? node.input(1) : spanning_weights(node, 0));
}

Expr scale(BlobNode& node) {
  const Expr gain = second_operand(node);
  if (!node.flag("bias_term", false)) return node.input(0) * gain;
  const Expr bias = spanning_weights(node, node.input_count() > 1 ? 0 : 1);
  return affine(node.input(0), gain, in_line(node, bias));
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  rules.add("AbsVal", Function::abs);
  rules.add("BNLL", Function::softplus);
  rules.add("Sigmoid", Function::sigmoid);
  rules.add("TanH", Function::tanh);
  rules.add("Axpy", [](BlobNode& node) {
    const Expr x = node.input(1);
    return multiply_add(x, aligned_with(x, 0, node.input(0)), node.input(2));
  });
  rules.add("Bias", [](BlobNode& node) { return node.input(0) + second_operand(node); });
  rules.add("Clip", [](BlobNode& node) {
    return clamp(node.input(0), node.real("min"), node.real("max"));
  });
  rules.add("Eltwise", eltwise);
  rules.add("ELU", [](BlobNode& node) {
    return unary(Function::elu, node.input(0), node.real("alpha", 1));
  });
  rules.add("Exp", [](BlobNode& node) {
    return exp(scaled(scaled_and_shifted(node), log_of_base(node)));
  });
  rules.add("Log", [](BlobNode& node) {
    return scaled(log(scaled_and_shifted(node)), 1 / log_of_base(node));
  });
  rules.add("Power", [](BlobNode& node) {
    const Expr base = scaled_and_shifted(node);
    const double power = node.real("power", 1);
    return power == 1 ? base : binary(Operation::pow, base, power);
  });
  rules.add("PReLU", prelu);
  rules.add("ReLU", rectified);
  rules.add("ReLU6", [](BlobNode& node) { return min(rectified(node), 6.0); });
  rules.add("Scale", scale);
  rules.add("Swish", [](BlobNode& node) {
    return unary(Function::swish, node.input(0), node.real("beta", 1));
  });
  rules.add("Threshold", [](BlobNode& node) {
    return convert(node.input(0) > node.real("threshold", 0), DType::f32);
  });
}

}  // namespace assay::caffe
