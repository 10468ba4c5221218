#include "kernels/sampling/sample.h"

#include <algorithm>

#include "kernels/blocks.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

constexpr int kMostSampledAxes = 6;  // a cubic point then has 4,096 taps
constexpr int64_t kPointsInBlock = 256;

/// How a table departs from the true one.
struct Departure {
  std::array<int, kMostSampledAxes> sides{};  // each coordinate moves this many reaches
  double coordinate_u = 0;
  double u = 0;  // if set, each weight gives way to the sigma that a cell of magnitude 1 adds
};

struct AxisTaps {
  std::array<Tap, 4> taps;
  int count = 0;
};

/// The taps of points, as offsets into one channel.
class PointTaps {
 public:
  PointTaps(const Sample& op, const Tensor& x, const Departure& departure)
      : op_(op),
        sizes_(x.dims().begin() + 2, x.dims().end()),
        departure_(departure),
        of_sum_(0.5 + std::sqrt(std::ldexp(1.0, op.filter.radius() * (x.rank() - 2))) / 2) {}

  void add_row(const double* point, Taps& table) {
    row_.assign(1, {0, 1});
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const AxisTaps along = axis_taps(point[sizes_.size() - 1 - axis], axis);
      longer_.clear();
      for (const Tap& tap : row_) {
        for (const Tap& next : std::span(along.taps).first(along.count)) {
          longer_.push_back({tap.index * sizes_[axis] + next.index, tap.weight * next.weight});
        }
      }
      row_.swap(longer_);
    }
    const double factor = departure_.u > 0 ? departure_.u * of_sum_ : 1;
    for (const Tap& tap : row_) table.add(tap.index, tap.weight * factor);
    table.end_row();
  }

 private:
  double in_cells(double given, size_t axis) const {
    const double reach = departure_.sides[axis] * kSigmasInReach * departure_.coordinate_u;
    if (op_.units == GridUnits::cells)
      return given + (is_short(given) ? 0 : reach * std::abs(given));
    const auto middle = static_cast<double>(sizes_[axis] - 1) / 2;
    const double half = op_.units == GridUnits::centres ? middle : middle + 0.5;
    const double at = given * half + middle;
    const bool is_exact = is_short(given + 1) && is_short(given * half) && is_short(at);
    return at + (is_exact ? 0 : reach * (std::abs(given) + 1) * half);
  }

  AxisTaps axis_taps(double given, size_t axis) const {
    AxisTaps along;
    const Dim size = sizes_[axis];
    // Far enough out to be outside of everything, and near enough to count cells.
    const double at = std::clamp(in_cells(given, axis), -0x1p52, 0x1p52);
    if (std::isnan(at) || size == 0) return along;
    const auto add = [&](double place, double weight) {
      const int64_t index = cell_at(static_cast<int64_t>(place), size);
      if (index >= 0 && weight != 0) along.taps[along.count++] = {index, weight};
    };
    if (op_.copies()) {
      add(std::nearbyint(at), 1);
      return along;
    }
    for (int k = 1 - op_.filter.radius(); k <= op_.filter.radius(); ++k) {
      const double place = std::floor(at) + k;
      const double weight = op_.filter.weight(place - at);
      add(place, departure_.u > 0 ? std::abs(weight) + op_.filter.leak() / of_sum_ : weight);
    }
    return along;
  }

  /// Negative for a cell of zeros.
  int64_t cell_at(int64_t place, Dim size) const {
    if (place >= 0 && place < size) return place;
    if (op_.outside == Outside::zeros) return -1;
    if (op_.outside == Outside::border || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
    const int64_t repeats_edge = op_.units == GridUnits::edges ? 1 : 0;
    const int64_t period = 2 * (size - 1 + repeats_edge);
    const int64_t phase = (place % period + period) % period;
    return phase < size ? phase : period - phase - repeats_edge;
  }

  const Sample& op_;
  Dims sizes_;
  Departure departure_;
  double of_sum_;
  std::vector<Tap> row_;
  std::vector<Tap> longer_;
};

template <class T>
void weigh_points(const T* from, const Taps& table, std::span<double> to) {
  for (int64_t i = 0; i < table.rows(); ++i) {
    double sum = 0;
    for (const Tap& tap : table[i]) sum += tap.weight * from[tap.index];
    to[i] = sum;
  }
}

/// One channel at one block of points.
void sample_block(const Tensor& x, int64_t from, const Taps& table, Tensor& y, int64_t to,
                  bool copies) {
  if (copies) {
    const Tensor zero = x.dtype() == DType::string ? Tensor::from_strings({}, {""}) : Tensor();
    return with_width(byte_width(x.dtype()), [&]<class T>(T) {
      const T outside = zero ? zero.as<T>()[0] : T();
      for (int64_t i = 0; i < table.rows(); ++i) {
        y.as_mutable<T>()[to + i] =
            table[i].empty() ? outside : x.as<T>()[from + table[i][0].index];
      }
    });
  }
  std::array<double, kPointsInBlock> buffer;
  const auto sums = std::span(buffer).first(table.rows());
  if (x.dtype() == DType::f32) {
    weigh_points(x.as<float>().data() + from, table, sums);
  } else {
    weigh_points(x.as<double>().data() + from, table, sums);
  }
  vm::store(sums, y, to);
}

Tensor sample_points(const Sample& op, const Call& call, Tensor x, DType dtype,
                     const Departure& departure) {
  Tensor y = Tensor::allocate(dtype, call.out[0].dims());
  if (y.size() == 0) return y;
  if (!op.copies() && x.dtype() != DType::f32) x = converted(x, DType::f64);
  const int axes = x.rank() - 2;
  const Dim channels = x.dim(1);
  const Dim cells = product(x.dims(), 2);
  const Dim points = product(y.dims(), 2);
  const int64_t blocks = (points + kPointsInBlock - 1) / kPointsInBlock;
  parallel_for(x.dim(0) * blocks, kPointsInBlock * (channels + 8) << axes,
               [&](int64_t first, int64_t last) {
                 PointTaps taps(op, x, departure);
                 Taps table;
                 std::array<double, kPointsInBlock * kMostSampledAxes> coordinates;
                 for (int64_t item = first; item < last; ++item) {
                   const int64_t batch = item / blocks;
                   const int64_t start = item % blocks * kPointsInBlock;
                   const int64_t count = std::min(kPointsInBlock, points - start);
                   vm::load(call.in[1], (batch * points + start) * axes,
                            std::span(coordinates).first(count * axes));
                   table.clear();
                   for (int64_t i = 0; i < count; ++i) taps.add_row(&coordinates[i * axes], table);
                   for (int64_t c = batch * channels; c < (batch + 1) * channels; ++c) {
                     sample_block(x, c * cells, table, y, c * points + start, op.copies());
                   }
                 }
               });
  return y;
}

Tensor sampling_reach(const Sample& op, const Call& call, const Noise& target) {
  const Tensor& given = call.in[0];
  const bool by_position = op.copies() && !is_float(given.dtype());
  const Tensor x = by_position ? distinct_like(given) : given;
  const auto sampled = [&](const Tensor& from, const Departure& departure) {
    return sample_points(op, call, from, op.copies() ? from.dtype() : DType::f64, departure);
  };
  const Tensor y = sampled(x, {});
  const int axes = x.rank() - 2;
  Departure moved{.coordinate_u = target.accumulate};

  if (op.copies()) {  // every mix of the cells on either side
    Tensor reach = Tensor::zeros(DType::f64, y.dims());
    for (int corner = 0; corner < 1 << axes; ++corner) {
      for (int axis = 0; axis < axes; ++axis) moved.sides[axis] = (corner >> axis & 1) * 2 - 1;
      const auto further = [](double so_far, double other, double value) {
        return std::max(so_far, gap(other, value));
      };
      reach = map_elements(DType::f64, further, reach, sampled(x, moved), y);
    }
    return reach;
  }
  Tensor reach = sampled(magnitudes_of(x), {.u = kSigmasInReach * target.store});
  for (int axis = 0; axis < axes; ++axis) {  // slopes add up
    moved.sides = {};
    moved.sides[axis] = -1;
    const Tensor below = sampled(x, moved);
    moved.sides[axis] = 1;
    const auto added = [](double so_far, double low, double high, double value) {
      return so_far + std::max(gap(low, value), gap(high, value));
    };
    reach = map_elements(DType::f64, added, reach, below, sampled(x, moved), y);
  }
  return reach;
}

/// Marks every channel of the points that are not finite.
void mark_wild_points(const Tensor& points, Tensor& marks) {
  const std::vector<double> coordinates = points.doubles();
  const Dim count = product(marks.dims(), 2);
  const Dim channels = marks.dim(1);
  for (int64_t i = 0; i < points.size(); ++i) {
    if (std::isfinite(coordinates[i])) continue;
    const int64_t point = i / points.dim(-1);
    for (int64_t c = 0; c < channels; ++c) {
      marks.as_mutable<uint8_t>()[(point / count * channels + c) * count + point % count] = 1;
    }
  }
}

}  // namespace

std::string Sample::attributes() const {
  constexpr const char* kUnits[] = {"cells", "centres", "edges"};
  constexpr const char* kOutside[] = {"zeros", "border", "reflection"};
  return fmt::format("{}, {}, {}", name_of(filter.interpolation),
                     kUnits[static_cast<size_t>(units)], kOutside[static_cast<size_t>(outside)]);
}

Traits Sample::traits() const {
  return {.arithmetic = !copies(), .moved_operands = copies() ? 1 : 0, .step = copies()};
}

Type Sample::infer(Operands in) const {
  const Type& x = in[0];
  const Type& points = in[1];
  require(copies() || x.dtype != DType::string, "cannot interpolate {}", x);
  require(is_float(points.dtype), "the points {} are not floats", points);
  const DType dtype = copies() ? x.dtype : DType::f64;
  if (!points.shape.has_rank()) return {dtype};
  require(points.rank() >= 2, "{} is not a batch of points", points);
  Dims dims(points.dims().begin(), points.dims().end() - 1);
  dims.insert(dims.begin() + 1, kUnknown);
  if (!x.shape.has_rank()) return {dtype, dims};
  require(x.rank() >= 3 && may_equal(x.dim(0), dims[0]) && may_equal(points.dim(-1), x.rank() - 2),
          "cannot sample {} at the points {}", x, points);
  if (x.rank() - 2 > kMostSampledAxes) {
    unsupported("cannot sample on more than {} axes", kMostSampledAxes);
  }
  dims[0] = better_known(dims[0], x.dim(0));
  dims[1] = x.dim(1);
  return {dtype, dims};
}

Tensor Sample::eval(const Call& call) const {
  return sample_points(*this, call, call.in[0], call.out[0].dtype, {});
}

Tensor Sample::noise(const Call& call, const Tensor&, const Noise& target) const {
  return sigma_from_reach(sampling_reach(*this, call, target),
                          is_float(call.in[0].dtype()) ? 0 : kIntegerSigma);
}

Tensor Sample::undefined(const Call& call, const Tensor& y) const {
  if (y.dtype() == DType::string) return {};
  if (is_float(y.dtype()) && all_finite(call.in[0]) && all_finite(call.in[1])) return {};
  Tensor marks = marks_from_reach(sampling_reach(*this, call, {}), y.dtype());
  if (!marks) marks = Tensor::zeros(DType::boolean, y.dims());
  mark_wild_points(call.in[1], marks);
  return unless_empty(marks);
}

}  // namespace assay
