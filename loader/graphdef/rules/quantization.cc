// Weights that are stored as integers, and floats that are rounded as if they were.
#include "lower/quantization.h"

#include "loader/graphdef/rules.h"

namespace assay::graphdef {
namespace {

Expr fake_quant(TfNode& node, Expr least, Expr most) {
  return fake_quantize(node.input(0), least, most, node.integer("num_bits", 8),
                       node.flag("narrow_range"));
}

Expr fake_quant_by_attributes(TfNode& node) {
  const double least = node.real("min", -6);
  const double most = node.real("max", 6);
  require(least < most, "it cannot round to [{}, {}]", least, most);
  return fake_quant(node, literal_like(node.input(0), least), literal_like(node.input(0), most));
}

/// A range that training has not yet set is [0, 0], and gives zeros.
Expr fake_quant_by_operands(TfNode& node) {
  const Expr is_unset = equal(node.input(1), 0.0) & equal(node.input(2), 0.0);
  return select(is_unset, 0.0, fake_quant(node, node.input(1), node.input(2)));
}

/// The integers stand for a range that two operands give.
Expr dequantize_rule(TfNode& node) {
  enum Mode : uint8_t { kMinCombined, kMinFirst, kScaled };
  const Mode mode = node.choice<Mode>(
      "mode", {{"MIN_COMBINED", kMinCombined}, {"MIN_FIRST", kMinFirst}, {"SCALED", kScaled}});
  const bool is_narrow = node.flag("narrow_range");
  const int64_t axis = node.integer("axis", -1);
  const Expr q = node.input(0);
  const auto bound = [&](int i) {
    return axis == -1 ? per_tensor(node.input(i)) : along_axis(node.input(i), axis, q.rank());
  };
  const double first = lowest(q.dtype());
  const double last = highest(q.dtype());
  const Expr steps = convert(q, DType::f32);
  Expr y;
  if (mode == kScaled) {
    const Expr by_most = bound(2) / last;
    y = steps * (first == 0 ? by_most : max(bound(1) / (first + (is_narrow ? 1 : 0)), by_most));
  } else {
    const Expr step = convert((bound(2) - bound(1)) / (last - first), DType::f32);
    // This mode moves the range, so that 0 is one of the levels.
    const Expr moved = unary(Function::round_away, convert(bound(1) / step, DType::f32)) * step;
    const Expr least = mode == kMinFirst ? select(step > 0.0, moved, bound(1)) : bound(1);
    y = multiply_add(steps - first, step, least);
  }
  return node.builder().declare(y, node.output_dtype());
}

}  // namespace

void add_quantization_rules(Rules& rules) {
  rules.add("Dequantize", dequantize_rule);
  rules.add("FakeQuantWithMinMaxArgs", fake_quant_by_attributes);
  rules.add("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", fake_quant_by_operands);
}

}  // namespace assay::graphdef
