// The layers of the single-shot detector. Boxes are left, top, right, bottom, from 0 to 1.
#include "lower/detection.h"

#include <algorithm>
#include <cmath>

#include "loader/caffe/rules.h"
#include "lower/indexing.h"
#include "lower/pieces.h"

namespace assay::caffe {
namespace {

/// Other than 1, each only once.
std::vector<double> aspect_ratios(BlobNode& node) {
  const bool flips = node.flag("flip", true);
  std::vector<double> ratios;
  for (const double ratio : node.reals("aspect_ratio")) {
    const auto is_same = [&](double other) { return std::abs(ratio - other) < 1e-6; };
    if (is_same(1) || std::ranges::any_of(ratios, is_same)) continue;
    ratios.push_back(ratio);
    if (flips) ratios.push_back(1 / ratio);
  }
  return ratios;
}

/// The corners of a cell's boxes from its centre, in pixels: [boxes, 4].
Expr prior_extents(BlobNode& node) {
  const std::vector<double> least = node.reals("min_size");
  const std::vector<double> most = node.reals("max_size");
  require(!least.empty() && (most.empty() || most.size() == least.size()),
          "it has {} of min_size and {} of max_size", least.size(), most.size());
  const std::vector<double> ratios = aspect_ratios(node);
  std::vector<double> corners;
  const auto add = [&](double width, double height) {
    corners.insert(corners.end(), {-width / 2, -height / 2, width / 2, height / 2});
  };
  for (size_t i = 0; i < least.size(); ++i) {
    const double side = std::trunc(least[i]);  // Caffe keeps both sizes in an int
    add(side, side);
    if (!most.empty()) {
      const double between = std::sqrt(side * std::trunc(most[i]));
      add(between, between);
    }
    for (const double ratio : ratios) add(side * std::sqrt(ratio), side / std::sqrt(ratio));
  }
  return node.builder().constant(
      Tensor::from_doubles(DType::f64, {std::ssize(corners) / 4, 4}, corners), DType::f32);
}

/// Gives [1, 2, 4·boxes]: the corners, then their variances.
Expr prior_box(BlobNode& node) {
  const auto as_real = [](Expr count) { return convert(count, DType::f32); };
  Exprs image;  // its width, then its height
  Exprs centres;
  for (const auto& [axis, suffix] : {std::pair{3, "_w"}, {2, "_h"}}) {
    const int64_t side = node.integer(std::string("img") + suffix, node.integer("img_size", 0));
    const double step = node.real(std::string("step") + suffix, node.real("step", 0));
    const Expr cells = size_of(node.input(0), axis);
    image.push_back(side > 0 ? node.floats({number(side)}) : as_real(size_of(node.input(1), axis)));
    const Expr pitch = step > 0 ? node.floats({step}) : image.back() / as_real(cells);
    const Expr places = (as_real(iota(cells)) + node.real("offset", 0.5)) * pitch;
    centres.push_back(along_axis(places, axis - 2, 4));
  }
  const Expr centre = select(integers(node.builder(), {1, 0, 1, 0}) > 0.0, centres[0], centres[1]);
  Expr corners =
      (centre + prior_extents(node)) / concat({image[0], image[1], image[0], image[1]}, 0);
  if (node.flag("clip", false)) corners = clamp(corners, 0.0, 1.0);
  std::vector<double> variances = node.reals("variance");
  if (variances.empty()) variances = {0.1};
  require(variances.size() == 1 || variances.size() == 4, "it has {} variances", variances.size());
  const Expr both = stack({corners, broadcast(node.floats(variances), shape_of(corners))}, 0);
  return unsqueeze(flattened_from(both, 1), {0});
}

/// `offsets` are [classes or 1, boxes, 4].
Expr decoded(BlobNode& node, Expr offsets) {
  const Expr table = reshape(pick(node.input(2), 0, 0), {2.0, -1.0, 4.0});
  const Expr priors = pick(table, 0, 0);
  if (!node.flag("variance_encoded_in_target", false)) offsets = offsets * pick(table, 0, 1);
  const std::string code = node.text("code_type", "CORNER");
  const Expr low = slice(priors, 1, 0.0, 2.0);
  const Expr high = slice(priors, 1, 2.0, 4.0);
  if (code == "CORNER") return priors + offsets;
  if (code == "CORNER_SIZE") return multiply_add(offsets, repeat_along(high - low, 1, 2), priors);
  return decode_boxes(offsets, concat({(low + high) * 0.5, high - low}, 1));
}

/// Rows of class, score and corners, by class and then by score.
Expr detect_in_image(BlobNode& node, int64_t image) {
  const int64_t classes = node.integer("num_classes");
  require(classes > 0 && classes < 1 << 20, "it has {} classes", classes);
  const int64_t background = node.integer("background_label_id", 0);
  Dims wanted = axis_range(0, static_cast<int>(classes));
  std::erase(wanted, background);
  const Expr labels = integers(node.builder(), wanted);
  const Expr all_scores = reshape(pick(node.input(1), 0, image), {-1.0, number(classes)});
  Expr scores = gather(transpose(all_scores, {1, 0}), labels);

  const bool is_shared = node.flag("share_location", true);
  const Expr offsets = reshape(pick(node.input(0), 0, image),
                               {size_of(scores, 1), is_shared ? 1.0 : number(classes), 4.0});
  Expr boxes = convert(decoded(node, transpose(offsets, {1, 0, 2})), DType::f32);
  if (node.flag("clip", false)) boxes = clamp(boxes, 0.0, 1.0);
  if (!is_shared) boxes = gather(boxes, labels);

  const int64_t most_ranked = node.integer("nms_param.top_k", -1);
  const Exprs ranked = top_k(
      scores, most_ranked < 0 ? size_of(scores, 1) : min(size_of(scores, 1), number(most_ranked)));
  scores = ranked[0];
  const Expr places = unsqueeze(ranked[1], {2});
  boxes = is_shared ? gather(squeeze(boxes, {0}), ranked[1]) : gather_nd(boxes, places, 1);

  KeptBoxes kept = suppress(
      {BoxForm::ordered_corners}, boxes, scores,
      {size_of(scores, 1), node.scalar(DType::f32, node.real("nms_param.nms_threshold", 0.3)),
       node.scalar(DType::f32, node.real("confidence_threshold", -HUGE_VAL))});
  if (const int64_t most = node.integer("keep_top_k", -1); most >= 0) kept = best_of(kept, most);
  const Expr heads = stack({convert(gather(labels, kept.classes), DType::f32), kept.scores}, 1);
  return concat({heads, gather_nd(boxes, stack({kept.classes, kept.boxes}, 1))}, 1);
}

/// Gives [1, 1, rows, 7], each row beginning with its image.
Expr detection_output(BlobNode& node) {
  node.ignore({"visualize", "visualize_threshold", "save_file"});
  if (node.real("nms_param.eta", 1) < 1) unsupported("its limit of overlap adapts");
  if (!node.flag("normalized_bbox", true)) unsupported("its boxes are in pixels");
  if (node.input_count() > 4) unsupported("it refines its priors");
  const Dim images = image_count(node.input(0));
  Exprs rows;
  for (Dim image = 0; image < images; ++image) {
    rows.push_back(pad(detect_in_image(node, image), 1, 1.0, 0.0, number(image)));
  }
  // If nothing at all is found, each image has a row of -1.
  const Expr found = concat(rows, 0);
  const Expr blanks = iota(convert(equal(size_of(found, 0), 0.0), DType::i64) * number(images));
  const Expr blank_rows = pad(unsqueeze(convert(blanks, DType::f32), {1}), 1, 0.0, 6.0, -1);
  return unsqueeze(concat({found, blank_rows}, 0), {0, 1});
}

}  // namespace

void add_detection_rules(Rules& rules) {
  rules.add("DetectionOutput", detection_output);
  rules.add("PriorBox", prior_box);
}

}  // namespace assay::caffe
