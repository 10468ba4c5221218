#include "compare/bounds.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_set>

#include "compare/last_convolutions.h"
#include "compare/region_judge.h"
#include "compare/steps.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

// Keeps the last digits of a distance from cutting off the integer that it was measured to.
constexpr double kIntegerMargin = 0x1p-30;

/// Shadows allow for the typical error of a fast convolution. Its worst reaches the results only
/// where no later sum averages it, so this run moves those convolutions as far as is legal.
class WorstConvolutions final : public Interpreter {
 public:
  WorstConvolutions(const Graph& graph, const Region& region, const Precision& precision)
      : graph_(graph), precision_(precision), last_(last_convolutions(graph, region)) {}

  bool has_any() const { return !last_.empty(); }
  void set_sign(double sign) { amplitude_ = sign * kFastWorst; }

 private:
  Tensors evaluate(const Graph& graph, int index, Tensors& operands) override {
    if (&graph != &graph_ || !last_.contains(index)) {
      return Interpreter::evaluate(graph, index, operands);
    }
    const Node& node = graph.nodes[index];
    const Types out = result_types(graph, node, operands);
    const Call call{operands, out, this};
    Tensor y = node.op->eval(call)[0];
    if (!is_float(y.dtype()) || y.size() == 0) return {y};
    Noise target = precision_.noise_for(graph, node);
    target.fast_algorithm = target.then_scaled = true;
    const Tensor sigma = node.op->noise(call, y, target);
    const auto move = [&](double s, double x) { return std::isfinite(s) ? x + amplitude_ * s : x; };
    return {sigma ? map_elements(y.dtype(), move, sigma, y) : y};
  }

  const Graph& graph_;
  Precision precision_;
  std::unordered_set<int> last_;
  double amplitude_ = 0;
};

/// `flat` with the form and sizes of `like`. It moves `first` past what it takes.
Tensor shaped_like(const Tensor& like, const Tensor& flat, size_t& first) {
  if (like.is_list()) {
    Tensors items;
    for (const Tensor& item : like.items()) items.push_back(shaped_like(item, flat, first));
    const DType dtype = items.empty() ? like.dtype() : items[0].dtype();
    return Tensor::list(dtype, std::move(items), like.form());
  }
  if (flat.size() == 0) return like;
  const Bytes bytes = flat.bytes();
  const size_t size = like.size() * byte_width(flat.dtype());
  first += size;
  return Tensor::over(flat.dtype(), like.dims(), bytes.part(bytes.view.substr(first - size, size)));
}

/// How far below and above its true value each element may lie. Infinity leaves it open.
class Reach {
 public:
  Reach(const Tensor& truth, const Tensor& centre, const Envelope& envelope,
        const Criteria& criteria)
      : truth_(truth), flat_(flattened(truth)), y_(flat_.doubles()) {
    const Allowance allowance = allowance_for(flat_.dtype(), envelope, criteria);
    const std::vector<double> centres = flattened(centre).doubles();
    below_ = envelope.sigma ? envelope.sigma.doubles() : std::vector<double>(y_.size());
    above_.resize(y_.size());
    for (size_t i = 0; i < y_.size(); ++i) {
      const double sigma = std::isnan(below_[i]) ? 0 : below_[i];
      const double radius =
          kScoreLimit * (sigma + allowance.relative * std::abs(y_[i]) + allowance.floor);
      const double offset = centres[i] - y_[i];
      const bool is_open = envelope.open && envelope.open.as<uint8_t>()[i] != 0;
      if (is_open || !std::isfinite(offset)) {
        below_[i] = above_[i] = is_open ? HUGE_VAL : 0;
      } else {
        below_[i] = std::max(radius - offset, 0.0);
        above_[i] = std::max(radius + offset, 0.0);
      }
    }
  }

  /// Makes another result legal too.
  void include(const Tensor& other) {
    if (!describe_mismatch(truth_, other).empty()) return;
    const std::vector<double> values = flattened(other).doubles();
    for (size_t i = 0; i < y_.size(); ++i) {
      if (!std::isfinite(values[i] - y_[i])) continue;
      below_[i] = std::max(below_[i], y_[i] - values[i]);
      above_[i] = std::max(above_[i], values[i] - y_[i]);
    }
  }

  void allow_one_step() {
    for (std::vector<double>* side : {&below_, &above_}) {
      for (double& distance : *side) distance = std::max(distance, 1.0);
    }
  }

  /// `sign` is -1 for the low one.
  Tensor bound(int sign) const {
    if (flat_.dtype() == DType::string) return truth_;
    const std::vector<double>& distances = sign < 0 ? below_ : above_;
    const Tensor flat =
        is_float(flat_.dtype()) ? float_bound(distances, sign) : integer_bound(distances, sign);
    size_t first = 0;
    return shaped_like(truth_, flat, first);
  }

 private:
  /// Rounded towards the true value, which leaves the same results legal.
  Tensor float_bound(const std::vector<double>& distances, int sign) const {
    const double edge = highest(flat_.dtype());
    std::vector<double> exact(y_.size());
    for (size_t i = 0; i < y_.size(); ++i) {
      exact[i] = std::isinf(distances[i]) ? sign * HUGE_VAL : y_[i] + sign * distances[i];
      // Rounding may carry a result over the edge of the range.
      if (sign * exact[i] > edge) exact[i] = sign * HUGE_VAL;
    }
    const DType dtype = bit_width(flat_.dtype()) < 16 ? DType::f32 : flat_.dtype();
    Tensor bound = Tensor::from_doubles(dtype, flat_.dims(), exact);
    const std::vector<double> stored = bound.doubles();
    const int width = byte_width(dtype);
    for (size_t i = 0; i < y_.size(); ++i) {
      if (!(sign * stored[i] > sign * exact[i])) continue;
      uint64_t bits = 0;
      std::memcpy(&bits, bound.data() + i * width, width);
      bits += std::signbit(stored[i]) == (sign < 0) ? -1 : 1;
      std::memcpy(bound.mutable_data() + i * width, &bits, width);
    }
    return bound;
  }

  Tensor integer_bound(const std::vector<double>& distances, int sign) const {
    using Wide = __int128;
    const DType dtype = flat_.dtype();
    const auto least = static_cast<Wide>(lowest(dtype));
    const Wide most = static_cast<Wide>(highest(dtype)) - (bit_width(dtype) == 64 ? 1 : 0);
    std::vector<int64_t> values = flat_.ints();
    for (size_t i = 0; i < values.size(); ++i) {
      const Wide y = dtype == DType::u64 ? Wide{static_cast<uint64_t>(values[i])} : values[i];
      const auto steps = static_cast<Wide>(std::min(distances[i] + kIntegerMargin, 0x1p65));
      values[i] = static_cast<int64_t>(std::clamp(y + sign * steps, least, most));
    }
    return Tensor::from_ints(dtype, flat_.dims(), values);
  }

  Tensor truth_;
  Tensor flat_;
  std::vector<double> y_;
  std::vector<double> below_;
  std::vector<double> above_;
};

}  // namespace

std::vector<Expectation> expectations(const Graph& graph, const Region& region,
                                      const Tensors& inputs, const Criteria& criteria,
                                      const CarriedState& state, bool is_direct) {
  const std::vector<bool> direct(is_direct ? graph.nodes.size() : 0, true);
  RegionJudge judge(graph, region, inputs, criteria, is_direct ? &direct : nullptr, state);
  const LastOperator& run = judge.run();
  const Tensors& truth = judge.truth();
  const bool is_complete = truth.size() == 1 && run.is_complete_for(truth[0], criteria.precision) &&
                           !state.reaches(region);
  if (!is_complete) judge.sharpen_fully();

  std::vector<Tensors> also_legal;
  const bool drifts = !is_complete && run.saw_rounding() && !criteria.is_rounding_demanded;
  for (const Rounding rounding : kRoundings) {
    if (drifts) also_legal.push_back(WithRounding(rounding).run(graph, region, inputs));
  }
  WorstConvolutions worst(graph, region, criteria.precision);
  for (const double sign : {-1, 1}) {
    worst.set_sign(sign);
    if (!is_direct && worst.has_any()) also_legal.push_back(worst.run(graph, region, inputs));
  }

  std::vector<Expectation> expected;
  for (size_t i = 0; i < truth.size(); ++i) {
    const auto [centre, envelope] =
        is_complete ? run.legal_range(criteria) : std::pair(truth[i], judge.envelope(i));
    Reach reach(truth[i], centre, envelope, criteria);
    for (const Tensors& results : also_legal) reach.include(results[i]);
    if (drifts && !is_float(truth[i].dtype())) reach.allow_one_step();
    expected.push_back({truth[i], reach.bound(-1), reach.bound(1), drifts});
  }
  return expected;
}

}  // namespace assay
