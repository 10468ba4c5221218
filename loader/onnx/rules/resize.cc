// Resize, and Upsample before it.
#include "kernels/sampling/resample.h"
#include "loader/onnx/rules.h"
#include "lower/sampling.h"

namespace assay::onnx {
namespace {

Filter resize_filter(OnnxNode& node) {
  return {node.choice<Interpolation>("mode", {{"nearest", Interpolation::nearest},
                                              {"linear", Interpolation::linear},
                                              {"bilinear", Interpolation::linear},
                                              {"cubic", Interpolation::cubic}}),
          node.real("cubic_coeff_a", -0.75)};
}

/// Resizes every axis, unless `op` names some.
Expr emit_resample(OnnxNode& node, Resample op, const Exprs& operands) {
  const Expr x = operands[0];
  if (op.axes.empty()) op.axes = axis_range(0, x.rank());
  return interpolated_as(node.builder().emit(op, operands), x.dtype());
}

Expr upsample(OnnxNode& node) {
  const Resample op{.filter = resize_filter(node),
                    .coordinates = Coordinates::asymmetric,
                    .nearest = Nearest::ceil_if_shrinking_else_floor};
  if (node.opset() >= 9) return emit_resample(node, op, {node.input(0), node.input(1)});
  const std::vector<double> scales =
      node.opset() >= 7
          ? node.reals("scales")
          : std::vector{1.0, 1.0, node.real("height_scale"), node.real("width_scale")};
  const Tensor constant = Tensor::from_doubles(DType::f32, {std::ssize(scales)}, scales);
  return emit_resample(node, op, {node.input(0), node.builder().constant(constant)});
}

/// The scales or the sizes. An empty tensor stands for one that is left out.
Expr scales_or_sizes(const OnnxNode& node) {
  require(node.has_input(2) || node.has_input(3), "it needs scales or sizes");
  if (!node.has_input(2) || !node.has_input(3)) return node.input(node.has_input(2) ? 2 : 3);
  if (node.input(2).known_dim(0) == 0) return node.input(3);
  require(node.input(3).known_dim(0) == 0, "it cannot have both scales and sizes");
  return node.input(2);
}

Expr resize(OnnxNode& node) {
  if (node.opset() < 11) return upsample(node);
  const Expr x = node.input(0);
  if (x.shape().has_rank()) node.promise(0, {x.dtype(), Shape::of_rank(x.rank())});
  const Resample op{
      .axes = node.integers("axes", Dims()),
      .filter = resize_filter(node),
      .coordinates =
          node.choice<Coordinates>("coordinate_transformation_mode",
                                   {{"half_pixel", Coordinates::half_pixel},
                                    {"half_pixel_symmetric", Coordinates::half_pixel_symmetric},
                                    {"pytorch_half_pixel", Coordinates::half_pixel_or_first},
                                    {"align_corners", Coordinates::align_corners},
                                    {"asymmetric", Coordinates::asymmetric},
                                    {"tf_half_pixel_for_nn", Coordinates::centres},
                                    {"tf_crop_and_resize", Coordinates::crop}}),
      .nearest = node.choice<Nearest>("nearest_mode", {{"round_prefer_floor", Nearest::half_down},
                                                       {"round_prefer_ceil", Nearest::half_up},
                                                       {"floor", Nearest::floor},
                                                       {"ceil", Nearest::ceil}}),
      .fit = node.choice<Fit>(
          "keep_aspect_ratio_policy",
          {{"stretch", Fit::stretch}, {"not_larger", Fit::inside}, {"not_smaller", Fit::cover}}),
      .antialias = node.flag("antialias", false),
      .exclude_outside = node.flag("exclude_outside", false),
      .fill = node.real("extrapolation_value", 0.0)};
  Exprs operands{x, scales_or_sizes(node)};
  if (op.coordinates == Coordinates::crop) {
    // A float16 region must not lower the precision of the result.
    const Expr region = node.input(1);
    operands.push_back(is_half(region.dtype()) ? convert(region, DType::f32) : region);
  }
  return emit_resample(node, op, operands);
}

}  // namespace

void add_resize_rules(Rules& rules) {
  rules.add("Resize", resize);
  rules.add("Upsample", upsample);
}

}  // namespace assay::onnx
