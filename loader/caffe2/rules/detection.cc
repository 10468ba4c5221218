// The box operators of Detectron. Boxes are left, top, right, bottom, in pixels. With
// `legacy_plus_one`, the default, a box includes its last pixel, and so is one wider.
#include "lower/detection.h"

#include <cmath>

#include "loader/caffe2/rules.h"
#include "lower/indexing.h"
#include "lower/pieces.h"
#include "lower/segments.h"

namespace assay::caffe2 {
namespace {

double last_pixel(BlobNode& node) { return node.flag("legacy_plus_one", true) ? 1 : 0; }

void require_upright(BlobNode& node) {
  node.ignore({"angle_bound_on", "angle_bound_lo", "angle_bound_hi", "clip_angle_thresh"});
  if (node.flag("rotated", false)) unsupported("its boxes are rotated");
  if (!node.flag("correct_transform_coords", true)) unsupported("its boxes are a pixel too large");
}

Expr with_outer_edges(BlobNode& node, Expr boxes) {
  return boxes + node.floats({0, 0, last_pixel(node), last_pixel(node)});
}

/// The centres and sizes.
Expr centred_boxes(BlobNode& node, Expr boxes) {
  const Expr low = slice(boxes, -1, 0.0, 2.0);
  const Expr size = slice(boxes, -1, 2.0, 4.0) - low + last_pixel(node);
  return concat({multiply_add(size, 0.5, low), size}, -1);
}

/// Moves boxes by `offsets`, and clips them to an image of [..., 2]: its height and width.
Expr moved_boxes(BlobNode& node, Expr boxes, Expr offsets, Expr image) {
  const double most_growth = std::log(1000.0 / 16);
  offsets = min(offsets, node.floats({HUGE_VAL, HUGE_VAL, most_growth, most_growth}));
  const Expr edges = decode_boxes(offsets, centred_boxes(node, boxes));
  const Expr corners = edges - node.floats({0, 0, last_pixel(node), last_pixel(node)});
  const Expr limits =
      gather(unary(Function::trunc, image), integers(node.builder(), {1, 0, 1, 0}), -1);
  return convert(max(min(corners, limits - last_pixel(node)), 0.0), DType::f32);
}

Suppression limits_of(BlobNode& node, Expr scores, int64_t most, double overlap, double least) {
  return {most > 0 ? integers(node.builder(), {most}) : size_of(scores, -1),
          node.scalar(DType::f32, overlap), node.scalar(DType::f32, least)};
}

/// The anchors at every cell of the map: [anchors·height·width, 4].
Expr spread_anchors(BlobNode& node) {
  const Expr anchors = node.input(3);
  if (anchors.known_dim(1) != 4) unsupported("its boxes are rotated");
  const auto pitch = static_cast<float>(1 / node.real("spatial_scale", 1.0 / 16));
  const auto places = [&](int axis) {
    return along_axis(convert(iota(size_of(node.input(0), axis)), DType::f32) * pitch, axis - 2, 3);
  };
  const Expr shifts = select(integers(node.builder(), {1, 0, 1, 0}) > 0.0, places(3), places(2));
  return convert(merge_axes(unsqueeze(anchors, {1, 2}) + shifts, 0, 3), DType::f32);
}

/// The boxes and their scores.
Exprs propose_in_image(BlobNode& node, Expr anchors, int64_t image) {
  const Expr all_scores = merge_axes(pick(node.input(0), 0, image), 0, 3);
  const Expr planes =
      reshape(pick(node.input(1), 0, image), {size_of(node.input(0), 1), 4.0, -1.0});
  const Expr offsets = merge_axes(transpose(planes, {0, 2, 1}), 0, 2);
  const Expr info = pick(node.input(2), 0, image);  // the height, the width and their scale
  const Expr frame = slice(info, 0, 0.0, 2.0);

  const int64_t most = node.integer("pre_nms_topN", 6000);
  const Expr count = size_of(all_scores, 0);
  const Exprs ranked = top_k(all_scores, most > 0 ? min(count, number(most)) : count);
  Expr boxes = moved_boxes(node, gather(anchors, ranked[1]), gather(offsets, ranked[1]), frame);

  const Exprs parts = split_evenly(convert(centred_boxes(node, boxes), DType::f32), 1, 2);
  const Expr least_size = convert(pick(info, 0, 2) * node.real("min_size", 16), DType::f32);
  const Expr fits = (parts[0] < reverse(frame, {0})) & (parts[1] >= least_size);
  const Expr is_kept = pick(fits, 1, 0) & pick(fits, 1, 1);
  boxes = compress(boxes, is_kept, 0);
  const Expr scores = unsqueeze(compress(ranked[0], is_kept, 0), {0});
  const KeptBoxes kept = suppress({BoxForm::ordered_corners}, with_outer_edges(node, boxes), scores,
                                  limits_of(node, scores, node.integer("post_nms_topN", 300),
                                            node.real("nms_thresh", 0.7), -HUGE_VAL));
  return {gather(boxes, kept.boxes), kept.scores};
}

Exprs generate_proposals(BlobNode& node) {
  require_upright(node);
  const Expr anchors = spread_anchors(node);
  Exprs boxes;
  Exprs scores;
  for (Dim image = 0; image < image_count(node.input(0)); ++image) {
    const Exprs found = propose_in_image(node, anchors, image);
    boxes.push_back(pad(found[0], 1, 1.0, 0.0, number(image)));
    scores.push_back(found[1]);
  }
  return {concat(boxes, 0), concat(scores, 0)};
}

/// Moves each box once for each class, in the image as it was before it was scaled. The second
/// result counts the boxes of each image.
Exprs transform_boxes(BlobNode& node) {
  require_upright(node);
  Expr rois = node.input(0);
  if (rois.known_dim(1) == 4) rois = pad(rois, 1, 1.0, 0.0);
  const Expr images = convert(pick(rois, 1, 0), DType::i64);
  const Expr info = unsqueeze(gather(node.input(2), images), {1});
  const Expr scale = slice(info, 2, 2.0, 3.0);
  const Expr frame = convert(slice(info, 2, 0.0, 2.0) / scale, DType::f32) + 0.5;
  const std::vector<double> weights = node.reals("weights");
  Expr offsets = split_axis(node.input(1), 1, {size_of(node.input(1), 1) / 4.0, 4.0});
  if (!weights.empty()) offsets = offsets / node.floats(weights);
  Expr boxes = moved_boxes(node, unsqueeze(slice(rois, 1, 1.0, 5.0), {1}) / scale, offsets, frame);
  if (node.flag("apply_scale", true)) boxes = boxes * scale;
  const Expr ones = broadcast(literal_like(rois, 1), shape_of(images));
  return {merge_axes(boxes, 1, 3),
          reduce_segments(Reduction::sum, ones, images, size_of(node.input(2), 0))};
}

/// The scores, boxes and classes that are kept of [n, classes] and [n, 4·classes], by class and
/// then by score. Class 0 is the background.
Exprs limit_in_image(BlobNode& node, Expr all_scores, Expr all_boxes) {
  const Expr scores = slice(transpose(all_scores, {1, 0}), 0, 1.0, kToTheEnd);
  Expr boxes = transpose(split_axis(all_boxes, 1, {size_of(all_boxes, 1) / 4.0, 4.0}), {1, 0, 2});
  if (!node.flag("cls_agnostic_bbox_reg", false)) boxes = slice(boxes, 0, 1.0, kToTheEnd);
  boxes = broadcast(boxes, sizes(node.builder(), {shape_of(scores), 4.0}));
  const int64_t most = node.integer("detections_per_im", 100);
  KeptBoxes kept = suppress(
      {BoxForm::ordered_corners}, with_outer_edges(node, boxes), scores,
      limits_of(node, scores, most, node.real("nms", 0.3), node.real("score_thresh", 0.05)));
  if (most > 0) kept = best_of(kept, most);
  const double first_class = node.flag("output_classes_include_bg_cls", true) ? 1 : 0;
  return {kept.scores, gather_nd(boxes, stack({kept.classes, kept.boxes}, 1)),
          convert(kept.classes + first_class, DType::f32),
          convert(size_of(kept.scores, 0), DType::f32)};
}

Exprs box_with_nms_limit(BlobNode& node) {
  require_upright(node);
  node.ignore({"soft_nms_method", "soft_nms_sigma", "soft_nms_min_score_thres"});
  if (node.flag("soft_nms_enabled", false)) unsupported("its suppression is soft");
  if (!node.flag("input_boxes_include_bg_cls", true)) unsupported("it has no background class");
  const Expr scores = flattened_from(node.input(0), 1);
  const Expr boxes = flattened_from(node.input(1), 1);
  const Expr counts =
      node.input_count() > 2 ? convert(node.input(2), DType::i64) : size_of(scores, 0);
  std::vector<Exprs> columns(4);
  Expr start = integers(node.builder(), {0});
  for (Dim image = 0; image < image_count(counts); ++image) {
    const Expr end = start + pick(counts, 0, image);
    const Exprs found =
        limit_in_image(node, slice(scores, 0, start, end), slice(boxes, 0, start, end));
    for (size_t i = 0; i < found.size(); ++i) columns[i].push_back(found[i]);
    start = end;
  }
  Exprs results;
  for (const Exprs& column : columns) results.push_back(concat(column, 0));
  return results;
}

}  // namespace

void add_detection_rules(Rules& rules) {
  rules.add("BBoxTransform", transform_boxes);
  rules.add("BoxWithNMSLimit", box_with_nms_limit);
  rules.add("GenerateProposals", generate_proposals);
}

}  // namespace assay::caffe2
