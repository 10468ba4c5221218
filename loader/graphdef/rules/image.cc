// Resizing, cropping, and choosing boxes. Images have their channels last.
#include <cmath>

#include "kernels/movement/left_open.h"
#include "kernels/sampling/sample.h"
#include "loader/graphdef/rules.h"
#include "lower/detection.h"
#include "lower/pieces.h"
#include "lower/sampling.h"

namespace assay::graphdef {
namespace {

TfRule resizing(Interpolation interpolation) {
  return [interpolation](TfNode& node) {
    const Expr x = node.input(0);
    node.promise(0, Shape::of_rank(4));
    require(x.rank() == 4, "{} is not an image", x.type());
    const bool has_half_pixels = node.flag("half_pixel_centers");
    Resample op = image_resampler(interpolation, node.flag("align_corners"), has_half_pixels);
    if (interpolation == Interpolation::cubic) {
      op.table_entries = 1024;
      op.filter.cubic_a = has_half_pixels ? -0.5 : -0.75;
      op.exclude_outside = has_half_pixels;
    }
    const Expr source = op.copies() ? x : convert(x, DType::f32);
    return node.builder().emit(op, {source, sizes(node.builder(), {node.input(1)})});
  };
}

/// [boxes, count]: evenly from one side of each box to the other, in float32 as TensorFlow has it,
/// since a point just past the edge is outside.
Expr crop_coordinates(Expr low, Expr high, Expr last, Dim count) {
  const auto single = [](Expr x) { return convert(x, DType::f32); };
  if (count == 1) return single(single(low + high) * last) * 0.5;
  const Expr step = single(single(single(high - low) * last) / static_cast<double>(count - 1));
  const Expr steps = single(iota(integers(low.builder(), {count})));
  return single(single(low * last) + single(steps * step));
}

Expr crop_and_resize(TfNode& node) {
  node.promise(0, Shape::of_rank(4));
  const Expr images = convert(node.input(0), DType::f32);
  const Dims counts = node.constant_integers(3);
  require(counts.size() == 2 && counts[0] > 0 && counts[1] > 0, "cannot crop to {}",
          list_text(counts));
  const auto interpolation = node.choice<Interpolation>(
      "method", {{"bilinear", Interpolation::linear}, {"nearest", Interpolation::nearest}});
  const Expr boxes = reshape(node.input(1), {size_of(node.input(1), 0), 4});
  const Expr grid = sizes(node.builder(), {size_of(boxes, 0), integers(node.builder(), counts)});
  // The image of each box is a third coordinate, and a whole one.
  Exprs points{reshape(convert(node.input(2), DType::f32), {size_of(boxes, 0), 1, 1})};
  Expr is_inside;
  for (const int axis : {0, 1}) {
    const Expr last = convert(size_of(images, axis + 1) - 1.0, DType::f32);
    const Expr at =
        unsqueeze(crop_coordinates(slice(boxes, 1, axis, axis + 1),
                                   slice(boxes, 1, axis + 2, axis + 3), last, counts[axis]),
                  {2 - axis});
    const Expr inside = (at >= 0.0) & (at <= last);
    is_inside = is_inside ? is_inside & inside : inside;
    points.insert(points.begin(),
                  interpolation == Interpolation::nearest ? unary(Function::round_away, at) : at);
  }
  for (Expr& coordinate : points) coordinate = broadcast(coordinate, grid);
  const Expr samples = node.builder().emit(
      Sample{.filter = {interpolation}, .outside = Outside::border},
      {unsqueeze(move_axis(images, 3, 0), {0}), unsqueeze(stack(points, -1), {0})});
  return select(unsqueeze(is_inside, {3}), move_axis(squeeze(samples, {0}), 0, 3),
                node.real("extrapolation_value", 0));
}

/// Each version has one more operand: the limit of overlap, the least score, and sigma.
Exprs non_max_suppression(TfNode& node) {
  const auto number = [&](double value) {
    return node.builder().constant(Tensor::scalar(DType::f32, value));
  };
  const auto operand = [&](int i) { return convert(node.input(i), DType::f32); };
  const int count = node.input_count();
  const Expr most = sizes(node.builder(), {node.input(2)});
  Suppression limits{most, count > 3 ? operand(3) : number(node.real("iou_threshold", 0.5)),
                     count > 4 ? operand(4) : number(-HUGE_VAL)};
  if (count > 5) {
    limits.sigma = operand(5);
    limits.overlap_limit =
        select(limits.sigma > 0.0, 2.0, limits.overlap_limit);  // none is dropped
  }
  const KeptBoxes kept = suppress(Nms(), operand(0), unsqueeze(operand(1), {0}), limits);
  const bool pads = node.flag("pad_to_max_output_size");
  const auto listed = [&](Expr x) { return pads ? filled_to(x, most) : x; };
  const Expr found =
      reshape(node.builder().emit(LeftOpen{}, {size_of(kept.boxes, 0), kept.is_unsettled}), {});
  if (count <= 5) return {listed(kept.boxes), found};
  return {listed(kept.boxes), listed(convert(kept.scores, node.input(1).dtype())), found};
}

}  // namespace

void add_image_rules(Rules& rules) {
  rules.add("ResizeNearestNeighbor", resizing(Interpolation::nearest));
  rules.add("ResizeBilinear", resizing(Interpolation::linear));
  rules.add("ResizeBicubic", resizing(Interpolation::cubic));
  rules.add("CropAndResize", crop_and_resize);
  rules.add(
      "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
      "NonMaxSuppressionV5",
      non_max_suppression);
}

}  // namespace assay::graphdef
