// Random draws. These rules never wait, since a node that waits is not known to be random.
#include "kernels/host/random.h"

#include <bit>

#include "ir/random.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

/// Nodes without a seed get different draws, by the names of their results.
uint32_t own_seed(const OnnxNode& node) {
  return derive_seed(0, node.output_count() > 0 ? node.proto().outputs[0] : "");
}

Random read_random(OnnxNode& node, Distribution distribution) {
  if (!node.has("seed")) return {distribution, own_seed(node)};
  return {distribution, std::bit_cast<uint32_t>(static_cast<float>(node.real("seed")))};
}

Expr draw(OnnxNode& node, Distribution distribution, Expr shape, DType default_type) {
  const DType type = node.dtype("dtype", default_type);
  require(is_float(type), "cannot draw numbers of type {}", type);
  const Expr standard = node.builder().emit(read_random(node, distribution), {shape});
  if (distribution == Distribution::normal) {
    return convert(multiply_add(standard, node.real("scale", 1), node.real("mean", 0)), type);
  }
  const double low = node.real("low", 0);
  return convert(multiply_add(standard, node.real("high", 1) - low, low), type);
}

Expr bernoulli(OnnxNode& node) {
  const Expr p = node.input(0);
  const Expr draws = node.builder().emit(read_random(node, Distribution::uniform), {shape_of(p)});
  return convert(draws < p, node.dtype("dtype", p.dtype()));
}

Expr multinomial(OnnxNode& node) {
  Builder& builder = node.builder();
  const Expr logits = node.input(0);
  const Expr shape =
      sizes(builder, {size_of(logits, 0), integers(builder, {node.integer("sample_size", 1)})});
  const Expr classes =
      builder.emit(read_random(node, Distribution::categorical), {shape, softmax(logits, 1)});
  return convert(classes, node.dtype("dtype", DType::i32));
}

bool is_known_to_be_zero(Expr x) {
  return x.is_constant() && x.constant().size() == 1 && x.constant().at(0) == 0;
}

Exprs dropout(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto scalar = [&](DType type, double value) {
    return builder.constant(Tensor::scalar(type, value));
  };
  const Expr x = node.input(0);
  const Expr ratio =
      node.has_input(1) ? node.input(1) : scalar(DType::f32, node.real("ratio", 0.5));
  const bool trains_by_default = node.opset() < 7 && !node.flag("is_test", false);
  const Expr trains =
      node.has_input(2) ? node.input(2) : scalar(DType::boolean, trains_by_default ? 1 : 0);
  const auto seed = static_cast<uint32_t>(node.integer("seed", own_seed(node)));
  const DType mask_type = node.opset() < 10 ? x.dtype() : DType::boolean;
  if (is_known_to_be_zero(trains) || is_known_to_be_zero(ratio)) {
    if (!node.wants_output(1)) return {x, {}};
    const Expr ones = broadcast(scalar(mask_type, 1), shape_of(x));
    // Before opset 12 nothing says what the mask holds outside training.
    return {x, node.opset() < 12 ? builder.emit(Unspecified{}, {ones}) : ones};
  }
  const Expr dropped = reshape(select(trains, convert(ratio, DType::f64), 0.0), {});
  const Expr kept = builder.emit(Random{Distribution::uniform, seed}, {shape_of(x)}) >= dropped;
  return {x * convert(kept, x.dtype()) / (1.0 - dropped), convert(kept, mask_type)};
}

}  // namespace

void add_random_rules(Rules& rules) {
  for (const Distribution distribution : {Distribution::uniform, Distribution::normal}) {
    const std::string op = distribution == Distribution::uniform ? "RandomUniform" : "RandomNormal";
    rules.add(op, [distribution](OnnxNode& node) {
      return draw(node, distribution, integers(node.builder(), node.integers("shape")), DType::f32);
    });
    rules.add(op + "Like", [distribution](OnnxNode& node) {
      return draw(node, distribution, shape_of(node.input(0)), node.input(0).dtype());
    });
  }
  rules.add("Bernoulli", bernoulli);
  rules.add("Dropout", dropout);
  rules.add("Multinomial", multinomial);
}

}  // namespace assay::onnx
