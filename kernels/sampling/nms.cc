#include "kernels/sampling/nms.h"

#include <algorithm>
#include <queue>

#include "kernels/parallel.h"
#include "kernels/sampling/taps.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;
  float area;
  double slack;   // how far rounding can move its edges
  bool is_short;  // so that its area and intersections are exact
};

Box box_from(const double* numbers, BoxForm form) {
  Box box{.area = 1, .slack = 0, .is_short = true};
  for (int axis = 0; axis < 2; ++axis) {
    const auto a = static_cast<float>(numbers[axis]);
    const auto b = static_cast<float>(numbers[axis + 2]);
    const bool is_centred = form == BoxForm::centre_and_size;
    box.low[axis] = is_centred ? a - b / 2 : a;
    box.high[axis] = is_centred ? a + b / 2 : b;
    if (form == BoxForm::any_corners && a > b) std::swap(box.low[axis], box.high[axis]);
    box.area *= is_centred ? b : box.high[axis] - box.low[axis];
    box.is_short = box.is_short && is_short(a) && is_short(b);
    if (is_centred) box.slack += kFloatRoundoff * (std::abs(a) + std::abs(b));
  }
  return box;
}

struct Overlap {
  double value = 0;
  double reach = 0;
};

Overlap overlap_of(const Box& a, const Box& b) {
  const float height = std::min(a.high[0], b.high[0]) - std::max(a.low[0], b.low[0]);
  const float width = std::min(a.high[1], b.high[1]) - std::max(a.low[1], b.low[1]);
  if (!(height > 0 && width > 0)) return {};
  const float shared = height * width;
  const float united = a.area + b.area - shared;
  const double value = shared / united;
  if (a.is_short && b.is_short && is_short(shared) && is_short(united) && is_short(value)) {
    return {value};
  }
  const double of_edges = (a.slack + b.slack) * (1 / height + 1 / width);
  return {value, value * (2 * kSigmasInReach * kFloatRoundoff + 2 * of_edges)};
}

struct Candidate {
  double score;
  int64_t box;
  size_t compared = 0;  // with this many of the kept boxes

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

struct Selection {
  std::vector<Candidate> kept;
  size_t certain = SIZE_MAX;  // how many were kept before the first doubt
};

Selection select_boxes(const Nms& op, const Call& call, std::span<const Box> boxes,
                       std::span<const double> scores) {
  const int64_t most = call.in[2].int_at(0);
  const double limit = call.in[3].at(0);
  const double least = call.in[4].at(0);
  const double sigma = call.in.size() > 5 ? call.in[5].at(0) : 0;
  Selection selection;
  std::vector<Candidate> candidates;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > least) candidates.push_back({scores[i], i});
    if (std::isnan(scores[i])) selection.certain = 0;
  }
  std::priority_queue queue(std::less<>(), std::move(candidates));
  std::vector<Candidate>& kept = selection.kept;
  while (!queue.empty() && std::ssize(kept) < most) {
    Candidate next = queue.top();
    queue.pop();
    const double score = next.score;
    bool is_suppressed = false;
    bool is_doubtful = false;
    for (; next.compared < kept.size(); ++next.compared) {
      const Overlap overlap = overlap_of(boxes[next.box], boxes[kept[next.compared].box]);
      is_suppressed = is_suppressed || overlap.value > limit ||
                      (op.suppresses_at_limit && overlap.value == limit);
      if (std::abs(overlap.value - limit) < overlap.reach) {
        is_doubtful = true;
      } else if (overlap.value > limit) {
        is_doubtful = false;
        break;
      }
      if (sigma > 0 && overlap.value > 0) {
        next.score *= vm::apply(vm::Function::exp, -overlap.value * overlap.value / (2 * sigma));
      }
    }
    if (is_doubtful) selection.certain = std::min(selection.certain, kept.size());
    if (is_suppressed) continue;
    if (op.ties_are_open && !queue.empty() && queue.top().score == score) {
      selection.certain = std::min(selection.certain, kept.size());
    }
    if (next.score == score) {
      kept.push_back(next);
    } else if (next.score > least) {
      queue.push(next);
    }
  }
  return selection;
}

/// One selection for each class of each image.
std::vector<Selection> select_all(const Nms& op, const Call& call) {
  const Tensor& scores = call.in[1];
  if (scores.size() == 0) return {};
  const Dim count = scores.dim(2);
  const std::vector<double> numbers = call.in[0].doubles();
  std::vector<Box> boxes;
  for (size_t i = 0; i < numbers.size(); i += 4) boxes.push_back(box_from(&numbers[i], op.form));
  std::vector<Selection> selections(scores.size() / count);
  parallel_for(std::ssize(selections), 16 * count, [&](int64_t first, int64_t last) {
    std::vector<double> row(count);
    for (int64_t i = first; i < last; ++i) {
      vm::load(scores, i * count, row);
      selections[i] =
          select_boxes(op, call, std::span(boxes).subspan(i / scores.dim(1) * count, count), row);
    }
  });
  return selections;
}

}  // namespace

std::string Nms::attributes() const {
  constexpr const char* kForms[] = {"any_corners", "ordered_corners", "centre_and_size"};
  return fmt::format("{}{}", kForms[static_cast<size_t>(form)],
                     suppresses_at_limit ? ", suppresses_at_limit" : "");
}

Types Nms::infer(Operands in) const {
  const Type& boxes = in[0];
  const Type& scores = in[1];
  require(is_float(boxes.dtype) && may_equal(boxes.shape, {kUnknown, kUnknown, 4}),
          "{} is not a batch of boxes", boxes);
  const Shape known = boxes.shape.has_rank() ? boxes.shape : Shape::of_rank(3);
  require(is_float(scores.dtype) && may_equal(scores.shape, {known.dim(0), kUnknown, known.dim(1)}),
          "{} are not scores for the boxes {}", scores, boxes);
  for (const Type& number : in.subspan(2)) {
    require(
        number.dtype != DType::string && (!number.shape.is_known() || product(number.dims()) == 1),
        "expected one number, but got {}", number);
  }
  return {{DType::i64, {kUnknown, 3}}, {scores.dtype, {kUnknown}}};
}

Tensors Nms::eval(const Call& call) const {
  const std::vector<Selection> selections = select_all(*this, call);
  const Dim classes = call.in[1].dim(1);
  std::vector<int64_t> rows;
  std::vector<double> scores;
  for (int64_t i = 0; i < std::ssize(selections); ++i) {
    for (const Candidate& kept : selections[i].kept) {
      rows.insert(rows.end(), {i / classes, i % classes, kept.box});
      scores.push_back(kept.score);
    }
  }
  return {Tensor::from_ints(DType::i64, {std::ssize(scores), 3}, rows),
          Tensor::from_doubles(call.out[1].dtype, {std::ssize(scores)}, scores)};
}

Tensor Nms::undefined(const Call& call, const Tensor& y) const {
  int64_t rows_before = 0;
  for (const Selection& selection : select_all(*this, call)) {
    if (selection.certain == SIZE_MAX) {
      rows_before += std::ssize(selection.kept);
      continue;
    }
    // A box that may follow the last one has no row of its own to mark.
    const int64_t first =
        std::min(rows_before + static_cast<int64_t>(selection.certain), y.dim(0) - 1);
    Tensor marks = Tensor::zeros(DType::boolean, y.dims());
    if (first >= 0) std::ranges::fill(marks.as_mutable<uint8_t>().subspan(3 * first), 1);
    return marks;
  }
  return {};
}

}  // namespace assay
