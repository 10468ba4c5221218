#include "harness/explain/pattern.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/explain/numbers.h"
#include "harness/explain/steps.h"
#include "harness/report.h"

namespace assay::diagnosis {
namespace {

constexpr size_t kMostIndicesListed = 4;
constexpr Dim kWidestBorder = 3;

/// Whether `count` elements would seldom all fall, by chance, in one of `choices` such shares.
bool is_striking(size_t count, double share, double choices) {
  return static_cast<double>(count) * std::log(share) + std::log(choices) < std::log(0.01);
}

Dims used_indices(const Dims& dims, int axis, const std::vector<int64_t>& wrong) {
  const int64_t stride = product(dims, axis + 1);
  std::vector<bool> is_used(dims[axis]);
  Dim count = 0;
  for (size_t i = 0; i < wrong.size() && count < dims[axis]; ++i) {
    const int64_t index = wrong[i] / stride % dims[axis];
    count += is_used[index] ? 0 : 1;
    is_used[index] = true;
  }
  Dims used;
  for (Dim i = 0; i < dims[axis]; ++i) {
    if (is_used[i]) used.push_back(i);
  }
  return used;
}

/// " (the tail after vectors of 8)", if what precedes `first` is whole vectors.
std::string tail_note(int64_t first, int64_t size) {
  for (const int64_t lanes : {64, 32, 16, 8, 4}) {
    if (first > 0 && first == size - size % lanes && size % lanes >= lanes / 2) {
      return fmt::format(" (the tail after vectors of {})", lanes);
    }
  }
  return first > 0 && first == size - size % 4 ? " (the tail after vectors of 4)" : "";
}

/// `noun` is empty for an axis that has no name.
std::string axis_text(const Dims& used, Dim size, int axis, const std::string& noun, size_t count) {
  const Dim n = std::ssize(used);
  const auto among = [&](const std::string& which) {
    if (noun.empty())
      return fmt::format("at {} {} of axis {}", n == 1 ? "index" : "indices", which, axis);
    return fmt::format("in {}{} {}", noun, n == 1 ? "" : "s", which);
  };
  const auto whole = static_cast<double>(size);
  const double share = static_cast<double>(n) / whole;
  if (used.back() - used[0] + 1 == n) {
    if (!is_striking(count, share, n == 1 ? whole : whole * 2)) return "";
    if (used.back() == size - 1 && !noun.empty()) {
      return fmt::format("in the last {}{}", n == 1 ? noun : count_of(n, noun),
                         tail_note(used[0], size));
    }
    return among(n == 1 ? std::to_string(used[0]) : fmt::format("{} to {}", used[0], used.back()));
  }
  int64_t period = 0;
  for (const int64_t i : used) period = std::gcd(period, i - used[0]);
  if (period > 1 && n > 2 && is_striking(count, 1.0 / static_cast<double>(period), whole) &&
      is_striking(n, 1.0 / static_cast<double>(period), 0.05)) {
    return among(fmt::format("{}, {}, {}...", used[0] % period, used[0] % period + period,
                             used[0] % period + 2 * period));
  }
  if (used.size() > kMostIndicesListed || !is_striking(count, share, std::pow(whole, n))) return "";
  const std::string list = list_text(used);
  return among(list.substr(1, list.size() - 2));
}

/// Of the spatial axes, which are those beside the batch and the channels.
std::string border_text(const Dims& dims, const std::vector<int64_t>& wrong, int channel_axis) {
  const Dims strides = strides_of(dims);
  Dims spatial;
  for (int axis = 1; axis < std::ssize(dims); ++axis) {
    if (axis != channel_axis && dims[axis] > 2) spatial.push_back(axis);
  }
  if (channel_axis == kNone || spatial.empty()) return "";
  Dim width = 0;
  for (size_t i = 0; i < wrong.size() && width <= kWidestBorder; ++i) {
    Dim depth = kWidestBorder;
    for (const int64_t axis : spatial) {
      const int64_t index = wrong[i] / strides[axis] % dims[axis];
      depth = std::min({depth, index, dims[axis] - 1 - index});
    }
    width = std::max(width, depth + 1);
  }
  double inside = 1;
  for (const int64_t axis : spatial) {
    inside *= static_cast<double>(std::max<Dim>(dims[axis] - 2 * width, 0)) /
              static_cast<double>(dims[axis]);
  }
  if (width > kWidestBorder || !is_striking(wrong.size(), 1 - inside, kWidestBorder)) return "";
  return width == 1 ? "on the border" : fmt::format("within {} of the border", width);
}

std::string not_finite_text(const Tensor& got, const std::vector<int64_t>& wrong) {
  if (!is_float(got.dtype())) return "";
  std::vector<int64_t> found[2];
  const std::vector<double> values = got.doubles();
  for (const int64_t at : wrong) {
    if (!std::isfinite(values[at])) found[std::isnan(values[at]) ? 0 : 1].push_back(at);
  }
  const std::vector<int64_t>& listed = found[found[0].empty() ? 1 : 0];
  if (listed.empty()) return "";
  return fmt::format("{} {} {},{} at {}", with_commas(std::ssize(listed)),
                     listed.size() == 1 ? "is" : "are", found[0].empty() ? "infinite" : "NaN",
                     listed.size() == 1 ? "" : " the first", index_text(got, listed[0]));
}

}  // namespace

Pattern pattern_of(const Tensor& got, const std::vector<int64_t>& wrong, int channel_axis) {
  const Dims& dims = got.dims();
  Pattern pattern{"", Dims(dims.size(), kNone)};
  if (got.is_list()) return pattern;
  const auto add = [&](const std::string& place) {
    if (!place.empty()) pattern.text += (pattern.text.empty() ? "all " : " and ") + place;
  };
  bool has_spatial_place = false;
  for (int axis = 0; axis < got.rank(); ++axis) {
    if (dims[axis] == 1 || std::ssize(wrong) == got.size()) continue;
    const Dims used = used_indices(dims, axis, wrong);
    if (used.size() == 1) pattern.shared[axis] = used[0];
    if (std::ssize(used) == dims[axis]) continue;
    const int from_end = got.rank() - axis - (channel_axis == got.rank() - 1 ? 1 : 0);
    std::string noun = from_end == 1 ? "column" : from_end == 2 ? "row" : "";
    if (axis == channel_axis) noun = "channel";
    const std::string place = axis_text(used, dims[axis], axis, noun, wrong.size());
    has_spatial_place = has_spatial_place || (!place.empty() && axis != channel_axis && axis > 0);
    add(place);
  }
  if (!has_spatial_place) add(border_text(dims, wrong, channel_axis));
  const int64_t tail = got.size() - wrong[0];
  if (pattern.text.empty() && wrong[0] > 0 && std::ssize(wrong) * 2 > tail &&
      is_striking(wrong.size(), static_cast<double>(tail) / static_cast<double>(got.size()), 1)) {
    add(fmt::format("in the last {}{}", count_of(tail, "element"),
                    tail_note(wrong[0], got.size())));
  }
  if (wrong.size() == 1) pattern.text.clear();
  const std::string special = not_finite_text(got, wrong);
  pattern.text += (pattern.text.empty() || special.empty() ? "" : "; ") + special;
  return pattern;
}

std::string operand_pattern(const Trace& trace, const std::vector<int64_t>& wrong) {
  const int64_t size = trace.truth().size();
  if (trace.steps() == 0 || std::ssize(wrong) == size || wrong.size() < 2) return "";
  const ValueId id = trace.node(0).inputs.empty() ? trace.last() : trace.node(0).inputs[0];
  const Tensor& x = trace.value(id);
  if (!trace.op(0).traits().elementwise || !trace.is_aligned(0) || x.size() != size ||
      x.dtype() == DType::string || trace.name(id).empty()) {
    return "";
  }
  const std::vector<double> values = x.doubles();
  for (const int way : {0, 1, 2}) {
    const auto key = [way](double v) { return way == 0 ? v : way == 1 ? -v : std::abs(v); };
    double least = HUGE_VAL;
    for (const int64_t at : wrong)
      least = std::isnan(values[at]) ? -HUGE_VAL : std::min(least, key(values[at]));
    const auto beyond = std::ranges::count_if(values, [&](double v) { return key(v) >= least; });
    if (beyond > std::ssize(wrong) + std::ssize(wrong) / 8 ||
        !is_striking(wrong.size(), static_cast<double>(beyond) / static_cast<double>(size), 0.3)) {
      continue;
    }
    const std::string name = printable(trace.name(id));
    if (way == 1) return fmt::format("all where {} is at most {}", name, number_text(-least));
    return fmt::format("all where {} is at least {}", way == 0 ? name : "|" + name + "|",
                       number_text(least));
  }
  return "";
}

}  // namespace assay::diagnosis
