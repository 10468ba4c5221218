#include "kernels/sampling/resampled_axis.h"

#include <algorithm>

namespace assay {
namespace {

/// Result i lies at (i + shift)·rise/run + offset.
struct Line {
  double rise = 0;
  double run = 1;
  double shift = 0;
  double offset = 0;
  double offset_terms = 0;  // the magnitude of what was rounded on the way to the offset
  bool has_exact_step = true;

  double at(int64_t i, bool in_float32) const {
    const double position = static_cast<double>(i) + shift;
    if (!in_float32) return position * rise / run + offset;
    return static_cast<float>(position) * static_cast<float>(rise / run) +
           static_cast<float>(offset);
  }

  double reach(int64_t i) const {
    const double travel = (static_cast<double>(i) + shift) * rise / run;
    const bool is_exact = (has_exact_step || travel == 0) && is_short(travel) && is_short(offset);
    const double terms = offset_terms + (is_exact ? 0 : std::abs(travel) + std::abs(offset));
    return kSigmasInReach * kFloatRoundoff * terms;
  }
};

/// `length` results, evenly from the start of the region to its end.
Line across_region(const ResampledAxis& axis, double length) {
  const auto last = static_cast<double>(axis.size - 1);
  Line line{.offset = axis.start * last};
  if (length > 1) {
    line.rise = (axis.end - axis.start) * last;
    line.run = length - 1;
    line.has_exact_step = is_short(line.rise / line.run);
  }
  return line;
}

Line line_of(const ResampledAxis& axis, Coordinates coordinates) {
  const auto size = static_cast<double>(axis.size);
  const auto count = static_cast<double>(axis.count);
  // Runtimes divide by the scale or multiply by its reciprocal: only a power of two suits both.
  int exponent = 0;
  Line line{axis.from, axis.to, 0.5, -0.5, 0, std::frexp(axis.to / axis.from, &exponent) == 0.5};
  switch (coordinates) {
    case Coordinates::asymmetric:
      line.shift = line.offset = 0;
      break;
    case Coordinates::centres:
      line.offset = 0;
      break;
    case Coordinates::half_pixel:
      break;
    case Coordinates::half_pixel_or_first:
      return axis.count > 1 ? line : Line();
    case Coordinates::half_pixel_symmetric:
      line.offset += (size - count * axis.from / axis.to) / 2;
      if (!line.has_exact_step || line.offset != -0.5) line.offset_terms = size / 2;
      break;
    case Coordinates::align_corners:
      // ONNX's own test cases take the length before it is rounded down.
      return across_region(axis, axis.is_scale_given && axis.count > 1 ? size * axis.to : count);
    case Coordinates::crop:
      line = across_region(axis, count);
      if (axis.count == 1) line.offset = (axis.start + axis.end) * (size - 1) / 2;
      break;
  }
  return line;
}

double nearest_cell(double coordinate, Nearest nearest, bool shrinks) {
  switch (nearest) {
    case Nearest::half_down:
      return std::ceil(coordinate - 0.5);
    case Nearest::half_up:
      return std::floor(coordinate + 0.5);
    case Nearest::floor:
      return std::floor(coordinate);
    case Nearest::ceil:
      return std::ceil(coordinate);
    case Nearest::ceil_if_shrinking_else_floor:
      return shrinks ? std::ceil(coordinate) : std::floor(coordinate);
  }
  return 0;
}

/// The taps of `line`, moved by `side` reaches. With a roundoff `u`, each weight gives way to the
/// sigma that a cell of magnitude 1 adds.
Taps tabulate(const ResampledAxis& axis, const Resample& op, const Line& line, int side,
              double u = 0) {
  const auto last = static_cast<double>(axis.size - 1);
  const auto cell = [&](double at) { return static_cast<int64_t>(std::clamp(at, 0.0, last)); };
  const double stretch = op.antialias ? std::max(axis.from / axis.to, 1.0) : 1;
  const double radius = op.filter.radius() * stretch;
  Taps taps;
  std::vector<Tap> row;
  for (int64_t i = 0; i < axis.count; ++i, taps.end_row()) {
    double at = line.at(i, op.float32_coordinates && side == 0) + side * line.reach(i);
    if (op.table_entries > 0) at = std::nearbyint(at * op.table_entries) / op.table_entries;
    if (op.coordinates == Coordinates::crop && !(at >= 0 && at <= last)) continue;
    if (op.copies()) {
      taps.add(cell(nearest_cell(at, op.nearest, axis.to < axis.from)), 1);
      continue;
    }
    row.clear();
    double total = 0;
    for (auto k = static_cast<int64_t>(std::ceil(at - radius));
         static_cast<double>(k) <= at + radius; ++k) {
      if (op.exclude_outside && (k < 0 || k >= axis.size)) continue;
      const auto place = static_cast<double>(k);
      row.push_back({cell(place), op.filter.weight((place - at) / stretch)});
      total += row.back().weight;
    }
    if ((!op.antialias && !op.exclude_outside) || total == 0) total = 1;
    const double of_sum = 0.5 + std::sqrt(static_cast<double>(row.size())) / 2;
    for (const Tap& tap : row) {
      const double roundoffs = std::abs(tap.weight) * of_sum + op.filter.leak();
      const double weight = u > 0 ? u * roundoffs / std::abs(total) : tap.weight / total;
      if (weight != 0) taps.add(tap.index, weight);
    }
  }
  return taps;
}

}  // namespace

double ResampledAxis::coordinate(const Resample& op, int64_t i) const {
  return line_of(*this, op.coordinates).at(i, op.float32_coordinates);
}

Taps ResampledAxis::taps(const Resample& op) const {
  return tabulate(*this, op, line_of(*this, op.coordinates), 0);
}

std::vector<Taps> ResampledAxis::other_taps(const Resample& op) const {
  std::vector<Line> lines{line_of(*this, op.coordinates)};
  // The text of ONNX and its runtimes take the rounded length, so both readings are legal.
  if (op.coordinates == Coordinates::align_corners && is_scale_given) {
    lines.push_back(across_region(*this, static_cast<double>(count)));
  }
  std::vector<Taps> tables{taps(op)};
  for (const Line& line : lines) {
    for (const int side : {-1, 1}) {
      Taps table = tabulate(*this, op, line, side);
      if (std::find(tables.begin(), tables.end(), table) == tables.end()) {
        tables.push_back(std::move(table));
      }
    }
  }
  tables.erase(tables.begin());
  return tables;
}

Taps ResampledAxis::rounding_taps(const Resample& op, double u) const {
  return tabulate(*this, op, line_of(*this, op.coordinates), 0, u);
}

}  // namespace assay
