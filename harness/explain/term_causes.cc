// Which terms of a product would, if dropped, doubled or negated, move each element as far as it
// has moved. There are too many to try, so they are first ranked on a few elements.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "harness/explain/causes.h"
#include "harness/explain/steps.h"

namespace assay::diagnosis {
namespace {

constexpr int64_t kMostTermsRead = 1 << 18;
constexpr int64_t kQuantizedSample = 96;
constexpr size_t kCandidatesTried = 3;

/// One element of the product.
struct Sum {
  linear::Factors factors;
  std::vector<double> terms;
  double moved;  // how far the backend's sum seems to be from the true one
  double room;
};

struct Treatment {
  double factor;
  const char* kind;
  const char* text;
};
constexpr Treatment kTreatments[] = {{0, "dropped_term", "were left out"},
                                     {2, "repeated_term", "were counted twice"},
                                     {-1, "sign", "had the other sign"}};

std::vector<Sum> sums_of(Search& search, int step) {
  const Trace& trace = search.trace;
  std::vector<int64_t> positions = search.probes();
  if (trace.is_in_steps())
    std::ranges::copy(search.slice_sample(kQuantizedSample), std::back_inserter(positions));
  // The slope of the result against the sum, through whatever follows it.
  const Tensor& y = trace.result(step);
  const double nudge = is_float(y.dtype()) ? std::abs(y.at(positions[0])) / 64 + 0x1p-20 : 8;
  const auto nudged = [&](const Tensor& x, const Tensors&) {
    Tensor result = x.clone();
    for (const int64_t at : positions) set_element(result, at, x.at(at) + nudge);
    return result;
  };
  const bool is_last = trace.node(step).outputs[0] == trace.last();
  const auto values = is_last ? std::nullopt : search.sample({step, {}, {}, nudged}, positions);
  const Tensors in = trace.operands(step);
  const Types out = result_types(trace.op(step), in);
  const auto is_inside = [clamp = search.clamp()](double x) {
    return x > clamp.low && x < clamp.high;
  };
  std::vector<Sum> sums;
  int64_t read = 0;
  for (size_t i = 0; i < positions.size() && read < kMostTermsRead && (is_last || values); ++i) {
    const int64_t at = positions[i];
    const double slope = is_last ? 1 : ((*values)[i] - search.real(at)) / nudge;
    if (slope == 0 || !is_inside(search.real(at)) || !is_inside(search.got(at))) continue;
    Sum sum{factors_of(trace.op(step), {in, out}, at)};
    sum.terms = linear::terms_of(in, sum.factors).products;
    sum.moved = (search.got(at) - search.real(at)) / slope;
    sum.room = search.tolerance(at) / std::abs(slope) + (is_last ? 0 : std::abs(sum.moved) / 128);
    read += std::ssize(sum.terms);
    sums.push_back(std::move(sum));
  }
  search.spend(16 * read);
  return sums;
}

/// Sets of terms, each with how badly each treatment of it fits the sums so far.
class Ranking {
 public:
  explicit Ranking(size_t sets)
      : misfits_(sets * std::size(kTreatments)), misses_(misfits_.size()) {}

  /// `totals` has the sum of each set's terms.
  void add(const Sum& sum, const std::vector<double>& totals) {
    ++sums_;
    for (size_t i = 0; i < misfits_.size(); ++i) {
      const double moved =
          (kTreatments[i % std::size(kTreatments)].factor - 1) * totals[i / std::size(kTreatments)];
      const double off = std::abs(moved - sum.moved);
      if (!(off <= sum.room)) ++misses_[i];
      if (off > 0) misfits_[i] += std::min(off / sum.room, 1.0);
    }
  }

  void for_best(const std::function<void(size_t set, const Treatment&)>& use) const {
    std::vector<std::tuple<int, double, size_t>> order;
    for (size_t i = 0; i < misses_.size(); ++i) {
      if (misses_[i] * 8 <= sums_) order.emplace_back(misses_[i], misfits_[i], i);
    }
    std::sort(order.begin(), order.end());
    order.resize(std::min(order.size(), kCandidatesTried));
    for (const auto& [misses, misfit, i] : order)
      use(i / std::size(kTreatments), kTreatments[i % std::size(kTreatments)]);
  }

  double bits() const { return std::log2(static_cast<double>(misses_.size())); }

 private:
  std::vector<double> misfits_;
  std::vector<int> misses_;
  int sums_ = 0;
};

/// So that doubling a byte does not wrap it.
Tensor roomy_copy(const Tensor& x) {
  if (!is_integer(x.dtype()) || byte_width(x.dtype()) > 1) return x.clone();
  return Tensor::from_ints(DType::i16, x.dims(), x.ints());
}

void guess_one_factor(Search& search, int step, size_t operand, const std::vector<Sum>& sums) {
  const auto place = [operand](const linear::Factors::Pair& pair) {
    return operand == 0 ? pair.a : pair.b;
  };
  const std::vector<linear::Factors::Pair>& candidates = sums[0].factors.pairs;
  std::unordered_map<int64_t, size_t> set_of;
  for (size_t i = 0; i < candidates.size(); ++i) set_of.emplace(place(candidates[i]), i);
  Ranking ranking(candidates.size());
  for (const Sum& sum : sums) {
    std::vector<double> totals(candidates.size());
    for (size_t i = 0; i < sum.terms.size(); ++i) {
      const auto found = set_of.find(place(sum.factors.pairs[i]));
      if (found != set_of.end()) totals[found->second] += sum.terms[i];
    }
    ranking.add(sum, totals);
  }
  ranking.for_best([&](size_t set, const Treatment& treatment) {
    const int64_t at = place(candidates[set]);
    const std::string text = fmt::format(
        "the products with {} {}", operand_text(search.trace, step, operand, at), treatment.text);
    search.try_change({treatment.kind, text, ranking.bits()},
                      on_operand(step, operand, [&](const Tensor& x) {
                        Tensor result = roomy_copy(x);
                        set_element(result, at, x.at(at) * treatment.factor);
                        return result;
                      }));
  });
}

/// One index, the first few or the last few, on an axis of the second operand.
void guess_range_of_terms(Search& search, int step, int axis, const std::vector<Sum>& sums) {
  const Tensor& weights = search.trace.value(search.trace.node(step).inputs[1]);
  const Dim size = weights.dim(axis);
  const int64_t stride = product(weights.dims(), axis + 1);
  const auto index_of = [&](int64_t position) { return position / stride % size; };
  const auto& pairs = sums[0].factors.pairs;
  if (std::ranges::all_of(
          pairs, [&](const auto& pair) { return index_of(pair.b) == index_of(pairs[0].b); }))
    return;
  std::vector<std::pair<Dim, Dim>> ranges;
  for (Dim i = 0; i < size; ++i) ranges.emplace_back(i, i + 1);
  for (Dim i = 1; i + 1 < size; ++i) ranges.insert(ranges.end(), {{i, size}, {0, i + 1}});
  Ranking ranking(ranges.size());
  for (const Sum& sum : sums) {
    std::vector<double> before(size + 1);
    for (size_t i = 0; i < sum.terms.size(); ++i)
      before[index_of(sum.factors.pairs[i].b) + 1] += sum.terms[i];
    for (Dim i = 0; i < size; ++i) before[i + 1] += before[i];
    std::vector<double> totals;
    for (const auto& [first, last] : ranges) totals.push_back(before[last] - before[first]);
    ranking.add(sum, totals);
  }
  ranking.for_best([&](size_t set, const Treatment& treatment) {
    const Dim first = ranges[set].first;
    const Dim last = ranges[set].second;
    const std::string which = last == first + 1 ? fmt::format("index {}", first)
                                                : fmt::format("indices {} to {}", first, last - 1);
    const std::string text = fmt::format("the products at {} of axis {} of {} {}", which, axis,
                                         operand_text(search.trace, step, 1), treatment.text);
    // The ends of a loop are where terms go missing.
    const double bits =
        last == size && size - first < 64 ? std::log2(size - first) + 2 : ranking.bits();
    search.try_change({treatment.kind, text, bits}, on_operand(step, 1, [&](const Tensor& x) {
                        Tensor result = roomy_copy(x);
                        for (int64_t outer = 0; outer < x.size(); outer += size * stride) {
                          for (int64_t at = outer + first * stride; at < outer + last * stride;
                               ++at) {
                            set_element(result, at, x.at(at) * treatment.factor);
                          }
                        }
                        return result;
                      }));
  });
}

}  // namespace

void guess_at_terms(Search& search, int step) {
  if (!is_product(search.trace.op(step)) || !search.trace.is_aligned(step) || !search.wants(0))
    return;
  const std::vector<Sum> sums = sums_of(search, step);
  if (sums.empty() || sums[0].terms.empty()) return;
  guess_one_factor(search, step, 1, sums);
  guess_one_factor(search, step, 0, sums);
  const int rank = search.trace.value(search.trace.node(step).inputs[1]).rank();
  for (int axis = 0; axis < rank; ++axis) guess_range_of_terms(search, step, axis, sums);
}

}  // namespace assay::diagnosis
