#include "harness/explain/search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/explain/steps.h"
#include "ir/random.h"
#include "kernels/blocks.h"

namespace assay::diagnosis {
namespace {

constexpr int64_t kProbes = 32;
/// Some sixty guesses are made, so luck alone earns one of them about six bits.
constexpr double kMarginBits = 6;
constexpr double kOverwhelmingBits = 64;

// The rule for a sum assumes terms in no special order, and a few honest elements pass its limit.
constexpr double kOutlierRoom = 4;
constexpr int64_t kElementsPerOutlier = 50;

// Above the oddness of one wrong operand element, which explains the whole tensor.
constexpr double kOnlyInSlice = 5;
constexpr double kOnlyWhereWrong = 8;
/// Elements are called wrong for lying on one side, so a near miss there alone proves nothing.
constexpr double kLeastBitsWhereWrong = 3;

constexpr int kFitRounds = 8;
constexpr int kMostDigits = 8;

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

Interval clamp_of(const Trace& trace, std::span<const double> real) {
  Interval range{-HUGE_VAL, HUGE_VAL};
  const int last = trace.producer(trace.last());
  const std::string name = last == kNone ? "" : name_of(trace.op(last));
  if (!trace.is_in_steps() && name != "relu" && name != "max" && name != "min") return range;
  const auto [least, most] = std::ranges::minmax(real);
  if (least == std::trunc(least)) range.low = least;
  if (most == std::trunc(most)) range.high = most;
  if (trace.is_in_steps()) {
    range = {std::max(range.low, lowest(trace.truth().dtype())),
             std::min(range.high, highest(trace.truth().dtype()))};
  }
  return range;
}

}  // namespace

double with_digits(double x, int digits) {
  return std::strtod(fmt::format("{:.{}e}", x, digits - 1).c_str(), nullptr);
}

double bits_of_digits(int digits) { return 1 + digits * std::log2(10.0); }

Search::Search(const Trace& traced, Symptoms seen, int64_t budget)
    : trace(traced),
      symptoms(std::move(seen)),
      got_(converted(symptoms.got, DType::f64)),
      real_(converted(trace.real(), DType::f64)),
      tolerance_(trace.tolerance(trace.real())),
      probes_{symptoms.worst},
      strides_(strides_of(got_.dims())),
      clamp_(clamp_of(trace, real_.as<double>())),
      budget_(budget),
      rank_(HUGE_VAL) {
  const int64_t count = std::ssize(symptoms.wrong);
  const int64_t stride = (count + kProbes - 1) / kProbes;
  for (int64_t first = 0; first < count; first += stride) {
    // Even steps could all land in one column.
    const auto within =
        static_cast<int64_t>(derive_seed(0, first) % std::min(stride, count - first));
    if (symptoms.wrong[first + within] != symptoms.worst)
      probes_.push_back(symptoms.wrong[first + within]);
  }
}

bool Search::is_in_slice(int64_t at) const {
  for (size_t axis = 0; axis < strides_.size(); ++axis) {
    const int64_t index = symptoms.shared[axis];
    if (index != kNone && at / strides_[axis] % got_.dims()[axis] != index) return false;
  }
  return true;
}

std::vector<int64_t> Search::slice_sample(int64_t count) const {
  Dims dims = got_.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (symptoms.shared[axis] != kNone) dims[axis] = 1;
  }
  const int64_t total = product(dims);
  count = std::min(count, total);
  std::vector<int64_t> positions(count);
  for (int64_t i = 0; i < count; ++i) {
    const Dims index = unravel(i * total / count, dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      positions[i] += std::max(index[axis], symptoms.shared[axis]) * strides_[axis];
    }
  }
  return positions;
}

bool Search::wants(double rank) const {
  return rank < rank_ && !is_spent() && !(may_settle_ && is_beyond_doubt_);
}

bool Search::holds(const Expected& expected, int64_t at, double room) const {
  const Interval allowed = expected(at, room);
  return (got(at) >= allowed.low && got(at) <= allowed.high) ||
         (std::isnan(got(at)) && std::isnan(allowed.low));
}

std::pair<double, double> Search::evidence(const Expected& expected) const {
  constexpr double kMostForOne = 24;
  constexpr double kExactHit = 4;
  std::set<std::string> seen;  // equal elements repeat one fact
  double total = 0;
  for (const int64_t at : probes_) {
    if (!seen.insert(fmt::format("{} {}", got(at), real(at))).second &&
        is_float(trace.real().dtype()))
      continue;
    const Interval allowed = expected(at, 1);
    const double error = std::abs(got(at) - real(at));
    double width = (allowed.high - allowed.low) / 2;
    if (width > 0 && error <= tolerance(at)) continue;  // no guess at all would give as much
    if (!(width > 0) || std::isinf(width)) width = tolerance(at);
    const double bits =
        is_float(trace.real().dtype()) ? std::log2(error / width) : kExactHit + std::log2(error);
    total += std::isnan(bits) ? kMostForOne
                              : std::clamp(bits, trace.is_in_steps() ? 1.0 : 0.0, kMostForOne);
  }
  return {total, total / static_cast<double>(seen.size())};
}

double Search::scope_oddness(const Expected& expected) const {
  const double room = trace.is_in_steps() ? 1 : kOutlierRoom;
  double oddness = 0;
  for (int64_t at = 0; at < size(); ++at) {
    if (holds(expected, at, room)) continue;
    // The verdict has already accepted an element that the guess leaves alone.
    const Interval centre = expected(at, 0);
    if (same_number(centre.low, real(at)) && same_number(centre.high, real(at))) continue;
    if (is_in_slice(at)) return kOnlyWhereWrong;
    oddness = kOnlyInSlice;
    if (size() > 1 << 16) break;
  }
  const auto fits = [&](int64_t at) { return holds(expected, at, room); };
  return oddness == 0 || std::ranges::all_of(slice_sample(1 << 14), fits) ? oddness
                                                                          : kOnlyWhereWrong;
}

bool Search::try_values(const Guess& guess, const Expected& expected) {
  if (!wants(guess.bits + guess.oddness)) return false;
  const double room = trace.is_in_steps() ? 1 : kOutlierRoom;
  if (!std::ranges::all_of(probes_, [&](int64_t at) { return holds(expected, at, room); }))
    return false;
  const auto [bits, bits_each] = evidence(expected);
  if (bits < guess.bits + kMarginBits) return false;
  int64_t outliers = 0;
  for (const int64_t at : symptoms.wrong) {
    if (holds(expected, at, 1)) continue;
    if (!holds(expected, at, room) || ++outliers * kElementsPerOutlier > std::ssize(symptoms.wrong))
      return false;
  }
  const double scope = std::ssize(symptoms.wrong) == size() ? 0 : scope_oddness(expected);
  const bool is_one_of_few =
      scope == kOnlyWhereWrong || (scope > 0 && slice_sample(kProbes).size() < kProbes);
  if (is_one_of_few && bits_each < kLeastBitsWhereWrong) return false;
  if (guess.bits + guess.oddness + scope < rank_) {
    rank_ = guess.bits + guess.oddness + scope;
    is_beyond_doubt_ = bits >= kOverwhelmingBits && scope < kOnlyWhereWrong;
    cause_ = {guess.kind, fmt::format("as if{} {}", scope > 0 ? ", there," : "", guess.text)};
  }
  return true;
}

std::optional<std::vector<double>> Search::sample(const Change& change,
                                                  const std::vector<int64_t>& at) {
  constexpr int64_t kLeastWork = 2048;
  work_ += kLeastWork + int64_t{64} * trace.steps();
  try {
    const Tensor y = trace.run(change, at, work_);
    if (y.is_list() || y.dims() != got_.dims()) return std::nullopt;
    std::vector<double> values;
    for (const int64_t position : at) values.push_back(y.at(position));
    return values;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool Search::try_change(const Guess& guess, const Change& change, double (*round)(double)) {
  const auto stored = [round](double x) { return round != nullptr ? round(x) : x; };
  if (!wants(guess.bits + guess.oddness)) return false;
  const std::optional<std::vector<double>> values = sample(change, probes_);
  if (!values) return false;
  size_t close = 0;
  for (size_t i = 0; i < probes_.size(); ++i) {
    const int64_t at = probes_[i];
    const double y = stored((*values)[i]);
    // The change has a noise of its own, which is worked out only if it comes this close.
    const double error = std::isfinite(got(at) - real(at)) ? std::abs(got(at) - real(at)) : 0;
    const double near = trace.is_in_steps() ? tolerance(at) + 0.25
                                            : kOutlierRoom * tolerance(at) +
                                                  trace.roundoff() * 1024 * (error + std::abs(y));
    const bool is_near =
        same_number(y, got(at)) || (std::isfinite(y) && std::abs(y - got(at)) <= near);
    if (is_near && !same_number(y, real(at))) ++close;
  }
  if (close < probes_.size() - probes_.size() / 16) return close * 4 >= probes_.size();
  try {
    int64_t work = 0;
    const Tensor y = trace.run(change, {}, work);
    const Tensor room = trace.tolerance(y, change);
    const std::vector<double> centres = y.doubles();
    try_values(guess, [&](int64_t at, double times) {
      const double reach = times * room.as<double>()[at];
      return Interval{stored(centres[at] - reach), stored(centres[at] + reach)};
    });
    work_ += 4 * work;
  } catch (const Error&) {
    return false;
  }
  return true;
}

void Search::try_fitted(const Guess& guess, double start,
                        const std::function<Change(double)>& change) {
  if (!wants(bits_of_digits(1) + guess.oddness)) return;
  const size_t count = probes_.size();
  std::vector<double> before(count);
  std::vector<double> scales(count);
  for (size_t i = 0; i < count; ++i) {
    before[i] = real(probes_[i]);
    scales[i] = tolerance(probes_[i]) + 4 * trace.roundoff() * std::abs(got(probes_[i]));
    if (scales[i] == 0) scales[i] = 0.5;
  }
  // Gauss-Newton, with slopes from the last two points.
  double previous = start;
  double x = start + std::max(std::abs(start) / 8, 1e-4);
  double stiffness = 0;
  double left = 0;
  for (int round = 0; round < kFitRounds && !is_spent(); ++round) {
    const std::optional<std::vector<double>> values = sample(change(x), probes_);
    if (!values) return;
    double pull = 0;
    double misses = 0;
    stiffness = 0;
    for (size_t i = 0; i < count; ++i) {
      const double slope = ((*values)[i] - before[i]) / (x - previous) / scales[i];
      const double miss = (got(probes_[i]) - (*values)[i]) / scales[i];
      stiffness += slope * slope;
      pull += slope * miss;
      misses += miss * miss;
    }
    const double step = pull / stiffness;
    if (!std::isfinite(step)) return;
    const double earlier = std::exchange(left, misses - pull * step);
    previous = std::exchange(x, x + step);
    before = *values;
    if (pull * step < static_cast<double>(count)) break;
    if (round > 1 && left > earlier / 2 && left > static_cast<double>(count)) return;
  }
  if (!(left <= static_cast<double>(count))) return;
  std::optional<double> tried;
  for (int digits = 1; digits <= kMostDigits; ++digits) {
    const double number = with_digits(x, digits);
    if (stiffness * (number - x) * (number - x) > static_cast<double>(count) || tried == number)
      continue;
    Guess fitted = guess;
    fitted.bits += bits_of_digits(digits);
    fitted.text.replace(fitted.text.rfind("{}"), 2, fmt::format("{}", number));
    try_change(fitted, change(number));
    if (std::exchange(tried, number)) return;
  }
}

}  // namespace assay::diagnosis
