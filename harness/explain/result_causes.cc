#include <algorithm>
#include <cmath>

#include "harness/explain/causes.h"
#include "harness/explain/numbers.h"
#include "ir/convert.h"

namespace assay::diagnosis {
namespace {

constexpr int kMostFittedDigits = 9;
/// A description of the result gives way to a cause inside the node that says the same.
constexpr double kOnlyDescribes = 1;

Interval honest(const Search& search, int64_t at, double room) {
  const double reach = room * search.tolerance(at);
  return {search.real(at) - reach, search.real(at) + reach};
}

/// The honest values, through a function that never falls.
template <class Function>
Expected through(const Search& search, Function function) {
  return [&search, function](int64_t at, double room) {
    const Interval x = honest(search, at, room);
    return Interval{function(x.low), function(x.high)};
  };
}

/// The number in `range` with the fewest digits, and how many those are.
std::optional<std::pair<double, int>> shortest_in(Interval range) {
  for (int digits = 1; range.low <= range.high && digits <= kMostFittedDigits; ++digits) {
    const double number = with_digits(range.low / 2 + range.high / 2, digits);
    if (number >= range.low && number <= range.high) return std::pair(number, digits);
  }
  return std::nullopt;
}

void guess_constant(Search& search) {
  const double held = search.got(search.symptoms.worst);
  const auto is_held = [&](int64_t at) { return search.got(at) == held; };
  if (!std::isfinite(held) || !std::ranges::all_of(search.probes(), is_held)) return;
  const double error = std::abs(held) * search.trace.roundoff();
  const auto [number, digits] =
      shortest_in({held - error, held + error}).value_or(std::pair(held, kMostFittedDigits));
  const bool is_zero = held == 0 || held == search.symptoms.zero_point;
  const double bits = is_zero ? 0 : bits_of_digits(digits);
  // A clamp at 0 and a slice left unwritten look alike where the slice has one sign.
  const bool is_slice =
      std::ranges::max(search.symptoms.shared.empty() ? Dims{kNone} : search.symptoms.shared) !=
      kNone;
  const double oddness = is_zero && is_slice ? 6 : 0;
  // Zeros are the plainest reading of all, unless an activation could have made them.
  const double plainness = is_zero && held != search.clamp().low ? 2 : 0;
  search.try_values(
      {"saturation", fmt::format("the result were clamped to at most {}", number), bits, oddness},
      through(search, [held](double x) { return std::min(x, held); }));
  search.try_values(
      {"saturation", fmt::format("the result were clamped to at least {}", number), bits, oddness},
      through(search, [held](double x) { return std::max(x, held); }));
  search.try_values({"unwritten", fmt::format("the result were never written, and held {}", number),
                     bits, -plainness},
                    [held](int64_t, double) {
                      return Interval{held, held};
                    });
}

void guess_range(Search& search) {
  const double held = std::abs(search.got(search.symptoms.worst));
  if (std::isfinite(held) && held > 0) {
    const double error = held * search.trace.roundoff();
    const auto [number, digits] =
        shortest_in({held - error, held + error}).value_or(std::pair(held, kMostFittedDigits));
    search.try_values(
        {"saturation", fmt::format("the result were clamped between -{0} and {0}", number),
         bits_of_digits(digits), kOnlyDescribes},
        through(search, [held](double x) { return std::clamp(x, -held, held); }));
  }
  if (is_float(search.trace.real().dtype())) return;
  for (const DType type : {DType::i8, DType::u8, DType::i16, DType::u16, DType::i32}) {
    search.try_values(
        {"saturation", fmt::format("the result saturated as {}", type)},
        through(search, [type](double x) { return std::clamp(x, lowest(type), highest(type)); }));
    search.try_values({"overflow", fmt::format("the result wrapped around as {}", type)},
                      through(search, [type](double x) { return round_to(type, x); }));
  }
}

void guess_narrowing(Search& search) {
  const DType dtype = search.trace.truth().dtype();
  for (const NarrowFormat& format : narrow_formats()) {
    if (!is_float(dtype) || format.bits >= significand_bits(dtype)) continue;
    search.try_values({"precision", fmt::format("the result were {}", format.name)},
                      through(search, format.round));
  }
}

/// The result plus a number times `lever`, which is 1 for an offset and the result for a gain.
/// With `clamp`, that comes before the clamp that ends the node.
void guess_affine(Search& search, bool is_gain, Interval clamp) {
  const double zero = search.symptoms.zero_point;
  const auto lever = [&](double x) { return is_gain ? x - zero : 1; };
  const double u = search.trace.roundoff();
  const auto is_inside = [&](double x) { return x > clamp.low && x < clamp.high; };
  // An element is called wrong for the side that it rounded to, so the rest must have their say.
  std::vector<int64_t> positions = search.probes();
  if (search.trace.is_in_steps())
    std::ranges::copy(search.slice_sample(1 << 14), std::back_inserter(positions));
  for (const double room : {0.5, 1.0, 4.0}) {
    if (search.trace.is_in_steps() && room != 1) continue;
    Interval range{-HUGE_VAL, HUGE_VAL};
    for (const int64_t at : positions) {
      const double y = search.real(at);
      if (!is_inside(y) || !is_inside(search.got(at)) || lever(y) == 0) continue;
      const double growth = is_gain && u > 0 ? std::abs(search.got(at) / y) : 1;
      const double reach =
          room * (search.tolerance(at) * std::max(growth, 1.0) + 2 * u * std::abs(search.got(at)));
      const auto [low, high] = std::minmax(
          {(search.got(at) - y - reach) / lever(y), (search.got(at) - y + reach) / lever(y)});
      range = {std::max(range.low, low), std::min(range.high, high)};
    }
    const auto found = shortest_in(range);
    if (!found || found->first == 0) continue;
    const double number = found->first;
    const Guess guess{is_gain ? "gain" : "offset",
                      is_gain ? fmt::format("the result were multiplied by {:.10g}", 1 + number)
                              : fmt::format("{} were added to the result", number),
                      bits_of_digits(found->second), kOnlyDescribes};
    const auto expected = [&](int64_t at, double times) {
      const double y = search.real(at);
      const double moved = y + number * lever(y);
      const double growth = is_gain && u > 0 ? std::max(std::abs(1 + number), 1.0) : 1;
      const double reach = times * (search.tolerance(at) * growth + 2 * u * std::abs(moved));
      // What was clamped may have lain anywhere beyond the end.
      const double low = y <= clamp.low && times > 0 ? -HUGE_VAL : moved - reach;
      const double high = y >= clamp.high && times > 0 ? HUGE_VAL : moved + reach;
      return Interval{std::clamp(low, clamp.low, clamp.high),
                      std::clamp(high, clamp.low, clamp.high)};
    };
    if (search.try_values(guess, expected)) return;
  }
}

/// Each element holds the true value of another, or 0 where `source` gives kNone.
void guess_moved(Search& search, const char* kind, const std::string& text,
                 const std::function<int64_t(int64_t)>& source) {
  search.try_values({kind, text, 0, kOnlyDescribes}, [&](int64_t at, double room) {
    const int64_t from = source(at);
    const double zero = search.symptoms.zero_point;
    return from == kNone ? Interval{zero, zero} : honest(search, from, room);
  });
}

void guess_shifts(Search& search, const std::string& axis_text, Dim size, int64_t stride) {
  for (const int64_t by : {-1, 1, -2, 2}) {
    if (std::abs(by) >= size) continue;
    const std::string text =
        fmt::format("each element were taken from {} place{} {}{}", std::abs(by),
                    std::abs(by) == 1 ? "" : "s", by < 0 ? "earlier" : "later", axis_text);
    for (const int border : {0, 1, 2}) {
      guess_moved(search, "shifted_index", text, [&](int64_t at) -> int64_t {
        const int64_t i = at / stride % size;
        int64_t from = i + by;
        if (from < 0 || from >= size) {
          if (border == 2) return kNone;
          from = border == 0 ? std::clamp<int64_t>(from, 0, size - 1) : (from + size) % size;
        }
        return at + (from - i) * stride;
      });
    }
  }
}

void guess_places(Search& search) {
  const Dims& dims = search.symptoms.got.dims();
  const Dims strides = strides_of(dims);
  const int rank = static_cast<int>(dims.size());
  for (int axis = rank; axis-- > 0;) {
    const Dim size = dims[axis];
    if (size < 2) continue;
    guess_shifts(search, fmt::format(" on axis {}", axis), size, strides[axis]);
    guess_moved(search, "flipped", fmt::format("the result were reversed on axis {}", axis),
                [&](int64_t at) {
                  return at + (size - 1 - 2 * (at / strides[axis] % size)) * strides[axis];
                });
    guess_moved(search, "shifted_index", fmt::format("index 0 of axis {} were repeated", axis),
                [&](int64_t at) { return at - at / strides[axis] % size * strides[axis]; });
    for (int to = 0; to < rank; ++to) {
      if (to == axis) continue;
      Dims order = axis_range(0, rank);
      order.erase(order.begin() + axis);
      order.insert(order.begin() + to, axis);
      Dims stored;
      for (const int64_t one : order) stored.push_back(dims[one]);
      guess_moved(
          search, "transposed",
          fmt::format("the result were stored with its axes in the order {}", list_text(order)),
          [&](int64_t at) {
            int64_t from = 0;
            for (int i = rank; i-- > 0; at /= stored[i]) from += at % stored[i] * strides[order[i]];
            return from;
          });
    }
  }
  if (rank > 1) guess_shifts(search, " in memory", search.size(), 1);
}

}  // namespace

void guess_at_result(Search& search) {
  guess_constant(search);
  guess_range(search);
  guess_narrowing(search);
  if (search.trace.is_in_steps()) guess_at_requantizing(search);
  for (const bool is_gain : {true, false}) {
    guess_affine(search, is_gain, {-HUGE_VAL, HUGE_VAL});
    const Interval clamp = search.clamp();
    if (std::isfinite(clamp.low)) guess_affine(search, is_gain, clamp);
    if (std::isfinite(clamp.high)) guess_affine(search, is_gain, {-HUGE_VAL, clamp.high});
  }
  guess_places(search);
}

void guess_at_rows(Search& search) {
  constexpr int64_t kLeastInGroup = 8;
  constexpr double kLastResort = 64;
  const Dims& dims = search.symptoms.got.dims();
  const int rank = static_cast<int>(dims.size());
  if (!is_float(search.trace.truth().dtype())) return;
  const double u = search.trace.roundoff();
  // Groups share an index on one axis, or with `axis` at `rank`, are the rows of the last.
  for (int axis = rank; axis >= 0 && rank > 1; --axis) {
    const int64_t stride = axis == rank ? dims.back() : product(dims, axis + 1);
    const int64_t groups = axis == rank ? search.size() / stride : dims[axis];
    if (groups < 2 || std::ssize(search.symptoms.wrong) < kLeastInGroup * groups / 2) continue;
    for (const bool is_gain : {true, false}) {
      if (!search.wants(kLastResort)) return;
      search.spend(search.size() * 4);
      const auto lever = [&](int64_t at) { return is_gain ? search.real(at) : 1; };
      std::vector<double> pulls(groups);
      std::vector<double> weights(groups, 1e-300);
      for (int64_t at = 0; at < search.size(); ++at) {
        const double weight =
            lever(at) / std::pow(search.tolerance(at) + u * std::abs(search.got(at)), 2);
        pulls[at / stride % groups] += weight * (search.got(at) - search.real(at));
        weights[at / stride % groups] += weight * lever(at);
      }
      const std::string group = axis == rank ? "row" : fmt::format("index of axis {}", axis);
      search.try_values(
          {is_gain ? "gain" : "offset",
           fmt::format("each {} had {} of its own", group, is_gain ? "a gain" : "an offset"), 0,
           kLastResort},
          [&](int64_t at, double room) {
            const int64_t g = at / stride % groups;
            const double y = search.real(at) + pulls[g] / weights[g] * lever(at);
            const double reach = room * (search.tolerance(at) + 4 * u * std::abs(y));
            return Interval{y - reach, y + reach};
          });
    }
  }
}

}  // namespace assay::diagnosis
