// Non-maximum suppression, alone and as the last step of a single-shot detector.
#include "lower/detection.h"

#include <cmath>

#include "kernels/movement/left_open.h"
#include "loader/tflite/rules.h"
#include "lower/indexing.h"

namespace assay::tflite {
namespace {

Exprs non_max_suppression(LiteNode& node, bool is_soft) {
  const Nms op{.suppresses_at_limit = true, .ties_are_open = true};
  const Expr most = sizes(node.builder(), {node.input(2)});
  const KeptBoxes kept =
      suppress(op, node.input(0), unsqueeze(node.input(1), {0}),
               {most, node.input(3), node.input(4), is_soft ? node.input(5) : Expr()});
  const Expr found = size_of(kept.boxes, 0);
  const auto open_where = [&](Expr x, Expr marks) {
    return node.builder().emit(LeftOpen{}, {x, marks & kept.is_unsettled});
  };
  const Expr is_spare = iota(most) >= found;
  const Expr positions = open_where(convert(filled_to(kept.boxes, most), DType::i32), is_spare);
  const Expr count = reshape(open_where(convert(found, DType::i32), kept.is_unsettled), {});
  if (is_soft) return {positions, open_where(filled_to(kept.scores, most), is_spare), count};
  return {positions, count};
}

/// Bytes go through a table, so that equal scores stay exactly equal.
Expr real_detector_input(const LiteNode& node, int input) {
  const Expr x = node.input(input);
  if (is_float(x.dtype())) return x;
  require(byte_width(x.dtype()) == 1, "input {} must hold floats or bytes, not {}", input,
          x.type());
  const TensorInfo& info = node.input_info(input);
  std::vector<double> values;
  for (int byte = 0; byte < 256; ++byte) {
    // Negative indices count from the end.
    const int64_t q = is_signed(x.dtype()) && byte >= 128 ? byte - 256 : byte;
    values.push_back((static_cast<double>(q) - static_cast<double>(info.zero_point())) *
                     info.scale());
  }
  return gather(node.builder().constant(Tensor::from_doubles(DType::f32, {256}, values)),
                convert(x, DType::i64));
}

/// LiteRT lists the classes of a box by a sort that leaves equal scores in any order.
Expr open_at_ties(Expr classes, Expr their_scores, Expr all_scores) {
  const Expr is_equal = equal(unsqueeze(their_scores, {2}), unsqueeze(all_scores, {1}));
  const Expr is_tied = reduce(Reduction::sum, convert(is_equal, DType::i64), {2}) > 1.0;
  return classes.builder().emit(LeftOpen{}, {convert(classes, DType::f32), is_tied});
}

class Detector {
 public:
  explicit Detector(LiteNode& node) : node_(node), options_(node.custom_options()) {}

  Exprs run() const {
    const Expr offsets = real_detector_input(node_, 0);
    const Expr all_scores = real_detector_input(node_, 1);
    const double classes = count("num_classes");
    require(may_equal(offsets.shape(), {1, kUnknown, kUnknown}) && offsets.known_dim(2) >= 4 &&
                may_equal(all_scores.shape(), {1, offsets.dim(1), kUnknown}) &&
                may_equal(node_.input(2).shape(), {offsets.dim(1), 4}),
            "the boxes {}, the scores {} and the anchors {} are not those of one image",
            offsets.type(), all_scores.type(), node_.input(2).type());
    const double background = static_cast<double>(all_scores.known_dim(2)) - classes;
    require(background == 0 || background == 1, "the scores {} are not of {} classes",
            all_scores.type(), classes);
    const Expr scales = node_.builder().constant(Tensor::from_doubles(
        DType::f32, {4},
        {number("y_scale"), number("x_scale"), number("h_scale"), number("w_scale")}));
    const Expr boxes = convert(decode_boxes(slice(squeeze(offsets, {0}), 1, 0.0, 4.0) / scales,
                                            real_detector_input(node_, 2)),
                               DType::f32);
    const Expr scores = slice(squeeze(all_scores, {0}), 1, background, kToTheEnd);
    return number("use_regular_nms") != 0 ? by_class(boxes, scores) : by_best_class(boxes, scores);
  }

 private:
  double number(const std::string& name, double otherwise = 0) const {
    const auto found = options_.find(name);
    return found == options_.end() || found->second.empty() ? otherwise : found->second[0];
  }
  double count(const std::string& name, double otherwise = 0) const {
    constexpr double kMost = 1 << 24;
    const double value = std::trunc(number(name, otherwise));
    require(value >= 1 && value <= kMost, "{} is {}, but must be from 1 to {}", name, value, kMost);
    return value;
  }
  Expr scalar(DType dtype, double value) const {
    return node_.builder().constant(Tensor::scalar(dtype, value));
  }

  /// `scores` are [classes, n].
  KeptBoxes choose_boxes(Expr boxes, Expr scores, double most) const {
    const auto least = static_cast<float>(number("nms_score_threshold"));
    return suppress({BoxForm::ordered_corners}, boxes, scores,
                    {scalar(DType::i64, most), scalar(DType::f32, number("nms_iou_threshold")),
                     scalar(DType::f32, std::nextafter(least, -HUGE_VALF))});
  }

  /// Boxes are suppressed within each class, and the best of all classes are kept.
  Exprs by_class(Expr boxes, Expr scores) const {
    const double most = count("max_detections");
    const KeptBoxes kept = choose_boxes(boxes, transpose(scores, {1, 0}),
                                        std::min(count("detections_per_class", 100), most));
    const Expr found = min(size_of(kept.scores, 0), most);
    const Expr best = top_k(kept.scores, found)[1];
    const Expr is_written = row_numbers() < most;
    return results({gather(boxes, gather(kept.boxes, best)), gather(kept.classes, best),
                    gather(kept.scores, best)},
                   found, is_written);
  }

  /// Boxes are suppressed by their best scores, and each then has a row for several classes.
  Exprs by_best_class(Expr boxes, Expr scores) const {
    const double rows_of_box = count("max_classes_per_detection");
    const double listed = std::min(rows_of_box, count("num_classes"));
    const Exprs ranked = top_k(scores, sizes(node_.builder(), {listed}));
    const Expr kept =
        choose_boxes(boxes, unsqueeze(pick(ranked[0], 1, 0), {0}), count("max_detections")).boxes;
    const Expr found = size_of(kept, 0);
    const Expr corners = broadcast(unsqueeze(gather(boxes, kept), {1}),
                                   sizes(node_.builder(), {found, listed, 4.0}));
    Exprs columns{corners, gather(ranked[1], kept), gather(ranked[0], kept)};
    if (listed > 1) columns[1] = open_at_ties(columns[1], columns[2], gather(scores, kept));
    for (Expr& column : columns)
      column = merge_axes(pad(column, 1, 0.0, rows_of_box - listed), 0, 2);
    const Expr row = row_numbers();
    return results(columns, found, (row < found * rows_of_box) & (row % rows_of_box < listed));
  }

  double rows() const { return count("max_detections") * count("max_classes_per_detection"); }
  Expr row_numbers() const { return iota(scalar(DType::i64, rows())); }

  /// LiteRT leaves the rows that it does not write as it found them.
  Exprs results(Exprs columns, Expr found, Expr is_written) const {
    for (Expr& column : columns) {
      const Expr filled = filled_to(convert(column, DType::f32), sizes(node_.builder(), {rows()}));
      const Expr is_open = along_axis(logical_not(is_written), 0, filled.rank());
      column = unsqueeze(node_.builder().emit(LeftOpen{}, {filled, is_open}), {0});
    }
    columns.push_back(convert(found, DType::f32));
    return columns;
  }

  LiteNode& node_;
  std::map<std::string, std::vector<double>> options_;
};

}  // namespace

void add_detection_rules(Rules& rules) {
  rules.add("NON_MAX_SUPPRESSION_V4",
            [](LiteNode& node) { return non_max_suppression(node, false); });
  rules.add("NON_MAX_SUPPRESSION_V5",
            [](LiteNode& node) { return non_max_suppression(node, true); });
  rules.add(
      "CUSTOM:TFLite_Detection_PostProcess", [](LiteNode& node) { return Detector(node).run(); },
      Serves::quantized);
}

}  // namespace assay::tflite
