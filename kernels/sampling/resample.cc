#include "kernels/sampling/resample.h"

#include <algorithm>

#include "kernels/blocks.h"
#include "kernels/sampling/resampled_axis.h"

namespace assay {
namespace {

constexpr double kLongestResampledAxis = 0x1p31;

/// Sizes are float32 products, as in ONNX's shape inference: 10·0.7f is 7, not 6.9999999.
double scaled_size(Dim size, double scale) {
  return static_cast<float>(size) * static_cast<float>(scale);
}

Dim checked_count(double count) {
  if (count > kLongestResampledAxis) unsupported("cannot resize an axis to {} elements", count);
  return static_cast<Dim>(count);
}

/// Gives every axis the least or the greatest of the scales.
void keep_aspect_ratio(std::vector<ResampledAxis>& axes, Fit fit) {
  const auto is_unknown = [](const ResampledAxis& a) {
    return a.size == kUnknown || a.count == kUnknown;
  };
  const bool is_known = std::none_of(axes.begin(), axes.end(), is_unknown);
  const auto [least, greatest] = std::minmax_element(
      axes.begin(), axes.end(),
      [](const ResampledAxis& a, const ResampledAxis& b) { return a.to * b.from < b.to * a.from; });
  const ResampledAxis chosen = fit == Fit::inside ? *least : *greatest;
  for (ResampledAxis& axis : axes) {
    axis.from = chosen.from;
    axis.to = chosen.to;
    axis.count = is_known ? checked_count(std::round(scaled_size(axis.size, axis.to / axis.from)))
                          : kUnknown;
  }
}

/// As much as is known of each of the operator's axes.
std::vector<ResampledAxis> measure_axes(const Resample& op, const Type& x, const Type& extents) {
  std::vector<ResampledAxis> axes;
  for (const int64_t number : normalize_axes(op.axes, x.rank())) {
    const int64_t i = std::ssize(axes);
    ResampledAxis& axis =
        axes.emplace_back(ResampledAxis{static_cast<int>(number), x.dim(number), kUnknown});
    if (!extents.value || (extents.unknown >> i & 1) != 0) continue;
    axis.to = extents.value.at(i);
    axis.is_scale_given = is_float(extents.dtype);
    if (axis.is_scale_given) {
      require(axis.to > 0 && axis.to < highest(DType::f32), "cannot resize by a scale of {}",
              axis.to);
      if (axis.size != kUnknown) axis.count = checked_count(scaled_size(axis.size, axis.to));
    } else {
      require(axis.to >= 0 && (axis.size != 0 || axis.to == 0),
              "cannot resize axis {} of {} to a size of {}", number, x, axis.to);
      axis.count = checked_count(axis.to);
      axis.from = static_cast<double>(std::max<Dim>(axis.size, 1));
    }
  }
  if (op.fit != Fit::stretch && !is_float(extents.dtype) && !axes.empty()) {
    keep_aspect_ratio(axes, op.fit);
  }
  return axes;
}

/// The axes that change, in an order that keeps the work small: those that shrink come first, and
/// the last axis, which vector code serves worst, is done while the tensor is smallest.
std::vector<ResampledAxis> passes_of(const Resample& op, const Call& call) {
  std::vector<ResampledAxis> axes = measure_axes(op, Type::of(call.in[0]), Type::of(call.in[1]));
  for (size_t i = 0; op.coordinates == Coordinates::crop && i < axes.size(); ++i) {
    axes[i].start = call.in[2].at(static_cast<int64_t>(i));
    axes[i].end = call.in[2].at(static_cast<int64_t>(axes.size() + i));
  }
  std::erase_if(axes, [](const ResampledAxis& axis) { return axis.changes_nothing(); });
  const auto turn = [](const ResampledAxis& a) {
    return a.count < a.size ? a.axis : 2 * kMaxRank - a.axis;
  };
  std::sort(axes.begin(), axes.end(),
            [&](const ResampledAxis& a, const ResampledAxis& b) { return turn(a) < turn(b); });
  return axes;
}

/// Carries the reach through the passes: each adds how far another table moves a result to the
/// reach of the cells that the table reads. So it covers any mix of choices on several axes.
Tensor resampling_reach(const Resample& op, const Call& call, Tensor x, double fill, double u) {
  const std::vector<ResampledAxis> passes = passes_of(op, call);
  const auto is_exact = [&](const ResampledAxis& axis) { return axis.other_taps(op).empty(); };
  if (op.copies() && std::all_of(passes.begin(), passes.end(), is_exact)) return {};
  if (!is_float(x.dtype()) && op.copies()) x = distinct_like(x);

  Tensor reach;
  for (const ResampledAxis& pass : passes) {
    const auto weigh = [&](const Tensor& from, const Taps& taps, double outside) {
      return weigh_along(from, pass.axis, taps, outside, DType::f64);
    };
    const auto inherited = [&](const Taps& taps) {
      return reach ? weigh(reach, taps.magnitudes(), 0) : Tensor::scalar(DType::f64, 0);
    };
    const Taps taps = pass.taps(op);
    const Tensor y = weigh(x, taps, fill);
    Tensor furthest = reach ? inherited(taps) : Tensor::zeros(DType::f64, y.dims());
    for (const Taps& other : pass.other_taps(op)) {
      const auto further = [](double so_far, double before, double moved, double value) {
        return std::max(so_far, before + gap(moved, value));
      };
      furthest =
          map_elements(DType::f64, further, furthest, inherited(other), weigh(x, other, fill), y);
    }
    if (!op.copies()) {
      furthest =
          map_elements(DType::f64, std::plus<>(), furthest,
                       weigh(magnitudes_of(x), pass.rounding_taps(op, kSigmasInReach * u), 0));
    }
    reach = furthest;
    x = y;
  }
  return reach;
}

}  // namespace

std::string Resample::attributes() const {
  constexpr const char* kCoordinates[] = {
      "asymmetric",           "centres",       "half_pixel", "half_pixel_or_first",
      "half_pixel_symmetric", "align_corners", "crop"};
  constexpr const char* kNearest[] = {"half_down", "half_up", "floor", "ceil", "ceil_if_shrinking"};
  std::string text = fmt::format("axes={}, {}, {}", list_text(axes), name_of(filter.interpolation),
                                 kCoordinates[static_cast<size_t>(coordinates)]);
  if (copies()) text += fmt::format(", {}", kNearest[static_cast<size_t>(nearest)]);
  if (filter.interpolation == Interpolation::cubic) text += fmt::format(", a={}", filter.cubic_a);
  if (coordinates == Coordinates::crop) text += fmt::format(", fill={}", fill);
  if (fit != Fit::stretch) text += fit == Fit::inside ? ", inside" : ", cover";
  if (antialias) text += ", antialias";
  if (exclude_outside) text += ", exclude_outside";
  if (float32_coordinates) text += ", float32_coordinates";
  if (table_entries > 0) text += fmt::format(", table_entries={}", table_entries);
  return text;
}

Traits Resample::traits() const {
  return {.arithmetic = !copies(),
          .moved_operands = copies() ? 1 : 0,
          .step = copies() || coordinates == Coordinates::crop};
}

Type Resample::infer(Operands in) const {
  const Type& x = in[0];
  const Dim count = std::ssize(axes);
  require(copies() || x.dtype != DType::string, "cannot interpolate {}", x);
  require((is_float(in[1].dtype) || is_integer(in[1].dtype)) && may_equal(in[1].shape, {count}),
          "expected {} sizes or scales, but got {}", count, in[1]);
  if (coordinates == Coordinates::crop) {
    require(is_float(in[2].dtype) && may_equal(in[2].shape, {2 * count}),
            "a region on {} axes cannot be {}", count, in[2]);
  }
  const DType dtype = copies() ? x.dtype : DType::f64;
  if (!x.shape.has_rank()) return {dtype};
  Dims dims = x.dims();
  for (const ResampledAxis& axis : measure_axes(*this, x, in[1])) dims[axis.axis] = axis.count;
  return {dtype, dims};
}

Tensor Resample::eval(const Call& call) const {
  // Allocating first refuses an absurd size before any table is built for it.
  if (Tensor empty = call.allocate(); empty.size() == 0) return empty;
  const std::vector<ResampledAxis> passes = passes_of(*this, call);
  Tensor y = call.in[0];
  for (const ResampledAxis& pass : passes) {
    const DType dtype = &pass == &passes.back() ? call.out[0].dtype : DType::f64;
    y = copies() ? copy_along(y, pass.axis, pass.taps(*this), fill)
                 : weigh_along(y, pass.axis, pass.taps(*this), fill, dtype);
  }
  return converted(y, call.out[0].dtype);
}

Tensor Resample::noise(const Call& call, const Tensor&, const Noise& target) const {
  // Runtimes keep their weights in float32, even for doubles.
  const double u = std::max(target.store, kFloatRoundoff);
  return sigma_from_reach(resampling_reach(*this, call, call.in[0], fill, u),
                          is_float(call.in[0].dtype()) ? 0 : kIntegerSigma);
}

Tensor Resample::undefined(const Call& call, const Tensor& y) const {
  const Tensor& x = call.in[0];
  if (is_float(y.dtype()) && std::isfinite(fill) && all_finite(x)) return {};
  const double outside = is_float(y.dtype()) ? fill : 0;
  return marks_from_reach(resampling_reach(*this, call, x, outside, kFloatRoundoff), y.dtype());
}

std::vector<ResampledAxis> resampled_axes(const Resample& op, const Call& call) {
  return passes_of(op, call);
}

}  // namespace assay
