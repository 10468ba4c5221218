#include "kernels/sampling/roi_pool.h"

#include <algorithm>

#include "kernels/blocks.h"
#include "kernels/parallel.h"
#include "kernels/sampling/taps.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

constexpr double kMostSamplesAcrossBox = 0x1p20;

enum class Weighing : uint8_t {
  values,
  magnitudes,  // with the roundoffs that reach past the true weights
  slopes,      // by how far each sample strays on its own, which no common shift shows
};

/// One axis of one box. Each table has a row for each bin.
class BoxAxis {
 public:
  BoxAxis(const RoiPool& op, double low, double high, Dim bins, Dim size)
      : op_(op), bins_(static_cast<double>(bins)), size_(static_cast<double>(size)) {
    if (op.method == RoiMethod::largest_cell) {
      const auto cell = [&](double at) { return std::round(static_cast<float>(at * op.scale)); };
      start_ = cell(low);
      length_ = std::max(cell(high) - start_ + 1, 1.0);
    } else {
      start_ = low * op.scale - (op.half_pixel ? 0.5 : 0);
      length_ = (high - low) * op.scale;
      const double ends = (std::abs(low) + std::abs(high) + 1) * std::abs(op.scale);
      const bool is_widened = !op.half_pixel && length_ < 1 - kReach * ends;
      if (!op.half_pixel) length_ = std::max(length_, 1.0);
      if (!is_short(low * op.scale) || !is_short(high * op.scale)) {
        start_reach_ = kReach * (std::abs(start_) + 0.5) / 2;
        length_reach_ = is_widened ? 0 : kReach * ends / 2;
      }
    }
  }

  /// The true table, and if asked, those that bound what an honest runtime may use.
  std::vector<Taps> tables(bool with_others) const {
    std::vector<Taps> result;
    const auto add = [&](Taps table) {
      if (std::find(result.begin(), result.end(), table) == result.end()) {
        result.push_back(std::move(table));
      }
    };
    for (const int side : with_others ? std::vector{0, -1, 1} : std::vector{0}) {
      if (op_.method == RoiMethod::largest_cell) {
        add(whole_cells(side));
        continue;
      }
      add(sampled(samples(0), side));
      if (side != 0 && samples(side) != samples(0)) {
        for (const int again : {-1, 1}) add(sampled(samples(side), again));
      }
    }
    return result;
  }

  Taps table(Weighing weighing) const { return sampled(samples(0), 0, weighing); }

  double samples(int side) const {
    if (op_.samples > 0) return static_cast<double>(op_.samples);
    const double bin = length_ / bins_;
    // A division gives a whole quotient exactly.
    const double reach = length_reach_ > 0 ? length_reach_ / bins_ + kReach * std::abs(bin) / 2 : 0;
    return std::max(std::ceil(bin + side * reach), 0.0);
  }

 private:
  static constexpr double kReach = kSigmasInReach * kFloatRoundoff;

  bool is_wild() const { return !std::isfinite(start_ + length_) || size_ == 0; }

  /// `side` widens or narrows each bin, which bounds its maximum.
  Taps whole_cells(int side) const {
    const double slack = is_short(length_ / bins_) ? 0 : side * kReach;
    Taps table;
    for (double bin = 0; bin < bins_; ++bin, table.end_row()) {
      if (is_wild()) continue;
      const double first = start_ + std::floor(bin * length_ / bins_ * (1 - slack));
      const double end = start_ + std::ceil((bin + 1) * length_ / bins_ * (1 + slack));
      for (double cell = std::max(first, 0.0); cell < std::min(end, size_); ++cell) {
        table.add(static_cast<int64_t>(cell), 1);
      }
    }
    return table;
  }

  Taps sampled(double count, int side, Weighing weighing = Weighing::values) const {
    if (!is_wild() && count * bins_ > kMostSamplesAcrossBox) {
      unsupported("a box of {} cells needs more than {} samples", length_, kMostSamplesAcrossBox);
    }
    const double step = length_ / bins_ / count;
    const bool is_exact = start_reach_ == 0 && is_short(step);
    Taps table;
    std::vector<Tap> shares;
    for (double bin = 0; bin < bins_; ++bin, table.end_row()) {
      shares.clear();
      for (double k = 0; k < count && !is_wild(); ++k) {
        const double travel = (bin * count + k + 0.5) * step;
        const bool stays = is_exact && is_short(travel) && is_short(start_ + travel);
        const double stray = stays ? 0 : kReach * (std::abs(start_) + std::abs(travel));
        const double at = start_ + travel + side * (start_reach_ + length_reach_ + stray);
        if (at < -1 || at > size_) {
          if (op_.method == RoiMethod::largest_share) shares.push_back({0, 0});
          continue;
        }
        const double inside = std::clamp(at, 0.0, size_ - 1);
        const double low = std::floor(inside);
        if (weighing == Weighing::slopes) {
          shares.push_back({static_cast<int64_t>(low), stray / std::sqrt(count)});
          continue;
        }
        const double leak = weighing == Weighing::magnitudes ? 0.5 : 0;
        shares.push_back({static_cast<int64_t>(low), 1 - (inside - low) + leak});
        shares.push_back({static_cast<int64_t>(std::min(low + 1, size_ - 1)), inside - low + leak});
      }
      merge(shares, count, table);
    }
    return table;
  }

  /// Leaves at most two taps for a cell, so that the work follows the cells and not the samples.
  void merge(std::vector<Tap>& shares, double count, Taps& table) const {
    std::sort(shares.begin(), shares.end(), [](const Tap& a, const Tap& b) {
      return std::pair(a.index, a.weight) < std::pair(b.index, b.weight);
    });
    for (size_t first = 0, end = 0; first < shares.size(); first = end) {
      double total = 0;
      const Tap& least = shares[first];
      for (; end < shares.size() && shares[end].index == least.index; ++end) {
        total += shares[end].weight;
      }
      if (op_.method == RoiMethod::average) {
        if (total != 0) table.add(least.index, total / count);
        continue;
      }
      table.add(least.index, least.weight);
      if (shares[end - 1] != least) table.add(least.index, shares[end - 1].weight);
    }
  }

  const RoiPool& op_;
  double bins_;
  double size_;
  double start_;
  double length_;
  double start_reach_ = 0;
  double length_reach_ = 0;
};

template <class T, class Combine>
void combine_bins(const T* image, Dim width, const Taps& down, const Taps& across, double start,
                  Combine combine, double* to) {
  for (int64_t row = 0; row < down.rows(); ++row) {
    for (int64_t column = 0; column < across.rows(); ++column) {
      double result = down[row].empty() || across[column].empty() ? 0 : start;
      for (const Tap& y : down[row]) {
        const T* line = image + y.index * width;
        for (const Tap& x : across[column]) {
          result = combine(result, y.weight * x.weight * line[x.index]);
        }
      }
      *to++ = result;
    }
  }
}

/// The bins of every channel of one image, which is float32 or double.
void pool_bins(const Tensor& x, int64_t image, const Taps& down, const Taps& across, bool sums,
               std::span<double> to) {
  const Dim cells = product(x.dims(), 2);
  const auto larger = [](double a, double b) { return a > b || std::isnan(a) ? a : b; };
  const auto pool = [&](const auto* data) {
    for (int64_t c = 0; c < x.dim(1); ++c) {
      const auto* from = data + (image * x.dim(1) + c) * cells;
      double* bins = &to[c * down.rows() * across.rows()];
      if (sums) {
        combine_bins(from, x.dim(3), down, across, 0, std::plus<>(), bins);
      } else {
        combine_bins(from, x.dim(3), down, across, -HUGE_VAL, larger, bins);
      }
    }
  };
  x.dtype() == DType::f32 ? pool(x.as<float>().data()) : pool(x.as<double>().data());
}

using BoxWork = std::function<void(int64_t image, const BoxAxis& down, const BoxAxis& across,
                                   std::span<double> to)>;

Tensor map_boxes(const RoiPool& op, const Call& call, DType dtype, const BoxWork& work) {
  const Tensor& x = call.in[0];
  Tensor y = Tensor::allocate(dtype, call.out[0].dims());
  if (y.size() == 0) return y;
  const std::vector<double> boxes = call.in[1].doubles();
  const std::vector<int64_t> images = call.in[2].ints();
  for (const int64_t image : images) {
    require(image >= 0 && image < x.dim(0), "a box is in image {} of a batch of {}", image,
            x.dim(0));
  }
  const Dim per_box = product(y.dims(), 1);
  parallel_for(y.dim(0), 16 * per_box, [&](int64_t first, int64_t last) {
    std::vector<double> bins(per_box);
    for (int64_t i = first; i < last; ++i) {
      const double* box = &boxes[4 * i];
      work(images[i], {op, box[1], box[3], op.rows, x.dim(2)},
           {op, box[0], box[2], op.columns, x.dim(3)}, bins);
      vm::store(bins, y, i * per_box);
    }
  });
  return y;
}

Tensor poolable(const Tensor& x) { return x.dtype() == DType::f32 ? x : converted(x, DType::f64); }

/// The distance from each cell to the next along `axis`.
Tensor slopes_along(const Tensor& x, int axis) {
  if (x.size() == 0) return x;
  Taps differences;
  for (int64_t i = 0; i < x.dim(axis); ++i, differences.end_row()) {
    if (i + 1 == x.dim(axis)) continue;
    differences.add(i, -1);
    differences.add(i + 1, 1);
  }
  return magnitudes_of(weigh_along(x, axis, differences, 0, x.dtype()));
}

Tensor pooling_reach(const RoiPool& op, const Call& call, const Noise& target) {
  const Tensor x = poolable(call.in[0]);
  const Tensor magnitudes = magnitudes_of(x);
  const bool sums = op.method == RoiMethod::average;
  const Tensor slopes_down = sums ? slopes_along(x, 2) : Tensor();
  const Tensor slopes_across = sums ? slopes_along(x, 3) : Tensor();
  const auto work = [&](int64_t image, const BoxAxis& down, const BoxAxis& across, vm::Out reach) {
    const std::vector<Taps> downs = down.tables(true);
    const std::vector<Taps> acrosses = across.tables(true);
    std::vector<double> y(reach.size());
    std::vector<double> other(reach.size());
    vm::fill(0, reach);
    pool_bins(x, image, downs[0], acrosses[0], sums, y);
    for (size_t k = 1; k < downs.size() * acrosses.size(); ++k) {
      pool_bins(x, image, downs[k / acrosses.size()], acrosses[k % acrosses.size()], sums, other);
      for (size_t i = 0; i < y.size(); ++i) reach[i] = std::max(reach[i], gap(other[i], y[i]));
    }
    if (op.method == RoiMethod::largest_cell) return;
    // Each sample's own roundings, and those of a sum of terms that may all be alike.
    const double terms = sums ? down.samples(0) * across.samples(0) : 0;
    const double sigma = target.store / 2 + target.accumulate * std::sqrt(terms) / 4;
    const auto add = [&](const Tensor& from, Weighing rows, Weighing columns, double factor) {
      pool_bins(from, image, down.table(rows), across.table(columns), sums, other);
      for (size_t i = 0; i < y.size(); ++i) reach[i] += factor * other[i];
    };
    add(magnitudes, Weighing::magnitudes, Weighing::magnitudes, kSigmasInReach * sigma);
    if (!sums) return;
    add(slopes_down, Weighing::slopes, Weighing::values, 1);
    add(slopes_across, Weighing::values, Weighing::slopes, 1);
  };
  return map_boxes(op, call, DType::f64, work);
}

}  // namespace

std::string RoiPool::attributes() const {
  constexpr const char* kMethods[] = {"average", "largest_share", "largest_cell"};
  return fmt::format("{}, bins={}x{}, scale={:.7g}, samples={}{}",
                     kMethods[static_cast<size_t>(method)], rows, columns, scale, samples,
                     half_pixel ? ", half_pixel" : "");
}

Type RoiPool::infer(Operands in) const {
  require(rows > 0 && columns > 0 && samples >= 0, "cannot pool to {} by {} bins of {} samples",
          rows, columns, samples);
  const Shape x = in[0].shape.has_rank() ? in[0].shape : Shape::of_rank(4);
  require(is_float(in[0].dtype) && x.rank() == 4, "{} is not a batch of float images", in[0]);
  require(is_float(in[1].dtype) && may_equal(in[1].shape, {kUnknown, 4}),
          "{} is not a list of boxes", in[1]);
  const Dim count = in[1].shape.has_rank() ? in[1].dim(0) : kUnknown;
  require(is_integer(in[2].dtype) && may_equal(in[2].shape, {count}),
          "{} does not give an image for each of the boxes {}", in[2], in[1]);
  return {DType::f64,
          {in[2].shape.has_rank() ? better_known(count, in[2].dim(0)) : count, x.dim(1), rows,
           columns}};
}

Tensor RoiPool::eval(const Call& call) const {
  const Tensor x = poolable(call.in[0]);
  return map_boxes(*this, call, call.out[0].dtype,
                   [&](int64_t image, const BoxAxis& down, const BoxAxis& across, vm::Out to) {
                     pool_bins(x, image, down.tables(false)[0], across.tables(false)[0],
                               method == RoiMethod::average, to);
                   });
}

Tensor RoiPool::noise(const Call& call, const Tensor&, const Noise& target) const {
  return sigma_from_reach(pooling_reach(*this, call, target));
}

Tensor RoiPool::undefined(const Call& call, const Tensor& y) const {
  if (all_finite(call.in[0]) && all_finite(call.in[1])) return {};
  const Tensor reach = pooling_reach(*this, call, {});
  Tensor marks = map_elements(
      DType::boolean,
      [](double distance, double value) { return !std::isfinite(distance) || std::isnan(value); },
      reach, y);
  const Dim per_box = product(y.dims(), 1);
  for (int64_t i = 0; i < call.in[1].size(); ++i) {
    if (std::isfinite(call.in[1].at(i))) continue;
    std::fill_n(&marks.as_mutable<uint8_t>()[i / 4 * per_box], per_box, 1);
  }
  return unless_empty(marks);
}

}  // namespace assay
