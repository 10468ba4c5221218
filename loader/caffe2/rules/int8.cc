// The Int8 operators, to the bit as QNNPACK computes them. Their blobs hold uint8.
#include <cmath>

#include "kernels/fixed/rescale.h"
#include "loader/caffe2/rules.h"
#include "lower/quantization.h"

namespace assay::caffe2 {
namespace {

Affine affine_of(const QuantizationParameters& steps) {
  const Affine affine{DType::u8, static_cast<float>(steps.scales[0]), steps.zero_points[0]};
  require(std::isnormal(affine.scale) && affine.scale > 0 && affine.zero_point >= 0 &&
              affine.zero_point <= 255,
          "a blob has the scale {} and the zero point {}", affine.scale, affine.zero_point);
  return affine;
}

Affine input_affine(const BlobNode& node, int i) {
  require(node.input(i).dtype() == DType::u8, "input {} is {}, not bytes", i, node.input(i).type());
  if (!node.step().input_steps[i]) unsupported("nothing gives input {} a scale", i);
  return affine_of(node.step().input_steps[i]);
}

Affine output_affine(BlobNode& node) {
  node.ignore({"Y_scale", "Y_zero_point"});
  require(node.output_count() > 0, "it has no output");
  return affine_of(node.step().output_steps);
}

Quantization as_operands(const BlobNode& node, const Affine& affine) {
  return {node.scalar(DType::f32, affine.scale), node.scalar(DType::u8, number(affine.zero_point))};
}

Expr steps_of_input(const BlobNode& node, int i) {
  return node.emit(Centre{input_affine(node, i).zero_point}, {node.input(i)});
}

Expr real_input(const BlobNode& node) {
  return dequantize(node.input(0), as_operands(node, input_affine(node, 0)));
}

Expr quantized_output(BlobNode& node, Expr real) {
  return quantize(real, as_operands(node, output_affine(node)), {DType::u8});
}

/// A name that ends in Relu stands for a clamp at the zero point.
Expr activated(BlobNode& node, Expr y) {
  return node.step().op.ends_with("Relu") ? max(y, number(output_affine(node).zero_point)) : y;
}

/// Integer steps times a float32 factor. The product is exact in a double, but has the noise of a
/// float32 one, so that a kernel with other multipliers may settle a near tie either way.
Expr times(Expr steps, float factor) {
  return steps.builder().declare(convert(steps, DType::f64), DType::f32) * double{factor};
}

Expr rounded_away(BlobNode& node, Expr steps) {
  const Expr zero_point = as_operands(node, output_affine(node)).zero_point;
  return activated(node, round_steps(steps, zero_point, {DType::u8, true, true}));
}

using Product = Expr (*)(BlobNode&, Expr, Expr, Expr);

Expr integer_product(BlobNode& node, Product product) {
  const Expr sums = product(node, steps_of_input(node, 0), steps_of_input(node, 1), node.input(2));
  const Affine to = output_affine(node);
  const float multiplier = input_affine(node, 0).scale * input_affine(node, 1).scale / to.scale;
  const int64_t low = node.step().op.ends_with("Relu") ? to.zero_point : 0;
  const Rescale how{.from = multiplier, .to = {{DType::u8, 1, to.zero_point}, low, 255}};
  return node.emit(rescale(how, Rounding::twice), {sums});
}

/// The larger multiplier keeps 22 bits, and the other shares its unit.
Expr integer_sum(BlobNode& node) {
  if (node.input_count() != 2) unsupported("it has {} inputs, not 2", node.input_count());
  const auto ratio = [&](int i) { return input_affine(node, i).scale / output_affine(node).scale; };
  const float larger = std::max(ratio(0), ratio(1));
  require(std::isnormal(larger), "its scales are too far apart");
  const int shift = 21 - std::ilogb(larger);
  const auto term = [&](int i) {
    return times(steps_of_input(node, i),
                 std::ldexp(std::rint(std::ldexp(ratio(i), shift)), -shift));
  };
  return rounded_away(node, term(0) + term(1));
}

/// Padding counts, as zeros.
Expr integer_average(BlobNode& node) {
  const Windows windows = pool_windows(node);
  const Expr steps = convert(steps_of_input(node, 0), DType::f64);
  const Expr sums = node.emit(Pool{Pooling::sum, windows}, {steps});
  const float cells = static_cast<float>(cells_in(windows));
  return rounded_away(
      node, times(sums, input_affine(node, 0).scale / (output_affine(node).scale * cells)));
}

/// Over all axes but the first, from a table of exponentials as large as their sum has room for.
Expr integer_softmax(BlobNode& node) {
  const Affine to = output_affine(node);
  require(to.scale == 1.0F / 256 && to.zero_point == 0,
          "its result must have steps of 1/256 from 0");
  const double scale = input_affine(node, 0).scale;
  const Expr rows = convert(flattened_from(node.input(0), 1), DType::i64);
  const double top = std::min(UINT32_MAX / number(rows.known_dim(1)), 0x1p23 - 1);
  Dims table;
  for (int below = 0; below < 256; ++below)
    table.push_back(std::lrint(top * std::exp(-below * scale)));
  const Expr terms =
      gather(integers(node.builder(), table), reduce(Reduction::max, rows, {1}, true) - rows);
  const Expr sum = reduce(Reduction::sum, terms, {1}, true);
  const Expr shares = convert(min((terms * 256.0 + sum / 2.0) / sum, 255.0), DType::u8);
  return reshape(shares, {shape_of(node.input(0))});
}

}  // namespace

void add_int8_rules(Rules& rules) {
  rules.add("Int8Quantize", [](BlobNode& node) { return quantized_output(node, node.input(0)); });
  rules.add("Int8Dequantize", real_input);
  for (const std::string relu : {"", "Relu"}) {
    rules.add("Int8Add" + relu, integer_sum);
    rules.add("Int8Sum" + relu, integer_sum);
    rules.add("Int8AveragePool" + relu, integer_average);
    rules.add("Int8Conv" + relu, [](BlobNode& node) { return integer_product(node, convolution); });
    rules.add("Int8MaxPool" + relu, [](BlobNode& node) {
      output_affine(node);
      return activated(node, node.emit(Pool{Pooling::max, pool_windows(node)}, {node.input(0)}));
    });
  }
  rules.add("Int8ConvTranspose",
            [](BlobNode& node) { return integer_product(node, transposed_convolution); });
  rules.add("Int8FC", [](BlobNode& node) { return integer_product(node, fully_connected); });
  rules.add("Int8LeakyRelu", [](BlobNode& node) {
    return quantized_output(node,
                            binary(Operation::prelu, real_input(node), node.real("alpha", 0.01)));
  });
  rules.add("Int8Relu", [](BlobNode& node) { return activated(node, node.input(0)); });
  rules.add("Int8Sigmoid", [](BlobNode& node) {
    return quantized_output(node, unary(Function::sigmoid, real_input(node)));
  });
  rules.add("Int8Softmax", integer_softmax);

  // These move bytes, as their namesakes move floats.
  for (const std::string op :
       {"ChannelShuffle", "Concat", "Flatten", "Reshape", "Slice", "Transpose"}) {
    rules.add("Int8" + op, [plain = rules.all().at(op)](BlobNode& node) {
      output_affine(node);
      return plain(node);
    });
  }
  rules.add("Int8ResizeNearest", [](BlobNode& node) {
    output_affine(node);
    return enlarge(node, node.input(0), {1, 2},
                   {node.real("height_scale", 1), node.real("width_scale", 1)});
  });
}

}  // namespace assay::caffe2
