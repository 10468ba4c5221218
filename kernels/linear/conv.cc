#include "kernels/linear/conv.h"

#include <algorithm>
#include <cmath>

#include "kernels/linear/conv_layout.h"
#include "kernels/linear/factors.h"
#include "kernels/linear/product_noise.h"

namespace assay {
namespace {

using linear::ConvLayout;

// A fast transform mixes the pixels of a tile, so each one's error follows the tile's largest
// patch. The outputs of a tile of Winograd's F(6,3) are at most this far apart.
constexpr Dim kFastReach = 5;

// The transforms also round each of the C channels on its own, before any sum. Those errors add up
// as C, while the product of the squared norms grows as C², so they weigh as 1/C against it. On
// white noise F(6,3) has a mean square of about 18 + 75/C, which this brings below 16 up to C = 64.
constexpr double kFastPerChannel = 24;

/// The squared norm of each patch: the result's shape, with a channel for each group. It is the
/// squares, summed over each group's channels, convolved with ones.
Tensor patch_squares(const Conv& op, const ConvLayout& layout, const Tensor& data) {
  const linear::Maps& x = layout.x;
  const int64_t inner = op.channels_last ? 1 : x.pixels;
  const int64_t outer = x.images * op.groups * (op.channels_last ? x.pixels : 1);
  const auto by_group = [&](const Dims& space) {
    return linear::map_dims(x.images, op.groups, space, op.channels_last);
  };
  const Tensor in[] = {
      linear::sum_squares(data, outer, layout.w.inputs, inner).reshaped(by_group(x.space)),
      Tensor::from_doubles(DType::f32, linear::map_dims(op.groups, 1, layout.w.space, false),
                           std::vector<double>(op.groups * layout.w.taps, 1))};
  const Type out[] = {{DType::f64, by_group(layout.y.space)}};
  return Conv{layout.windows, op.groups, op.channels_last}.eval({in, out});
}

/// Raises each square to the largest within reach. One that is not finite raises no other.
Tensor largest_nearby(const Tensor& squares, bool channels_last) {
  Tensor result = squares.clone();
  const std::span<double> to = result.as_mutable<double>();
  std::replace_if(
      to.begin(), to.end(), [](double x) { return !std::isfinite(x); }, 0.0);
  const int first_axis = channels_last ? 1 : 2;
  for (int axis = first_axis; axis < first_axis + squares.rank() - 2; ++axis) {
    const std::vector<double> from(to.begin(), to.end());
    const int64_t step = product(squares.dims(), axis + 1);
    const int64_t line = squares.dim(axis) * step;
    for (int64_t start = 0; start < squares.size(); start += line) {
      for (int64_t shift = -kFastReach * step; shift <= kFastReach * step; shift += step) {
        const int64_t end = start + std::min(line, line - shift);
        for (int64_t i = start + std::max<int64_t>(-shift, 0); i < end; ++i) {
          to[i] = std::max(to[i], from[i + shift]);
        }
      }
    }
  }
  // The rule must still see which patches overflowed.
  const std::span<const double> own = squares.as<double>();
  for (size_t i = 0; i < own.size(); ++i) to[i] = std::max(own[i], to[i]);
  return result;
}

}  // namespace

std::string Conv::attributes() const {
  return to_string(windows) + linear::layout_text(groups, channels_last, filter);
}

Traits Conv::traits() const {
  const auto is_dense = [](const Window& w) { return w.stride == 1 && w.dilation == 1; };
  const auto is_wide = [](const Window& w) { return w.size != 1; };
  const bool fast = std::all_of(windows.begin(), windows.end(), is_dense) &&
                    std::any_of(windows.begin(), windows.end(), is_wide);
  const int channel_axis = channels_last ? static_cast<int>(windows.size()) + 1 : 1;
  return {.arithmetic = true, .fast_channel_axis = fast ? channel_axis : -1};
}

Type Conv::infer(Operands in) const {
  const DType dtype = linear::sum_type(in);
  require(groups >= 1, "a convolution has {} groups", groups);
  const linear::Maps x(linear::spatial_operand(in[0], windows, "data"), channels_last);
  const linear::Filter w(linear::spatial_operand(in[1], windows, "filter"), filter);
  require(may_equal(x.channels, multiply_dims(w.inputs, groups)),
          "the data {} has {} channels, but the filter {} takes {} in each of {} groups", in[0],
          x.channels, in[1], w.inputs, groups);
  const Dim outputs = linear::biased_channels(in, w.outputs);
  for (const Dim channels : {x.channels, outputs}) {
    require(channels == kUnknown || channels % groups == 0,
            "{} channels do not divide into {} groups", channels, groups);
  }
  Dims space;
  for (const Window& window : linear::sized_windows(windows, w)) {
    space.push_back(window.count(x.space[space.size()]));
  }
  return {dtype, linear::map_dims(x.images, outputs, std::move(space), channels_last)};
}

Tensor Conv::eval(const Call& call) const {
  if (product(call.out[0].dims()) == 0) return call.allocate();
  const ConvLayout layout(*this, call);
  if (linear::needs_wrapping_sums(call.in, layout.w.inputs * layout.w.taps)) {
    return linear::wrapping_sums(call, layout);
  }
  Tensor y = call.allocate();
  linear::convolve(layout, call.in, y);
  return y;
}

Tensor Conv::noise(const Call& call, const Tensor& y, const Noise& target) const {
  const ConvLayout layout(*this, call);
  const int64_t depth = layout.w.inputs * layout.w.taps;
  const int64_t pixels = layout.y.pixels;
  linear::Norms norms{.a = patch_squares(*this, layout, call.in[0]),
                      .b = filter == FilterLayout::hwio
                               ? linear::sum_squares(call.in[1], 1, depth, layout.w.outputs)
                               : linear::sum_squares(call.in[1], layout.w.outputs, depth, 1),
                      .depth = {static_cast<double>(depth)},
                      .two_orders = layout.w.inputs > 1 && layout.w.taps > 1};
  if (target.fast_algorithm) norms.a = largest_nearby(norms.a, channels_last);
  if (target.fast_algorithm && groups == 1) {
    const double weight =
        1 + kFastPerChannel / static_cast<double>(std::max<Dim>(layout.w.inputs, 1));
    for (double& square : norms.a.as_mutable<double>()) square *= weight;
  }
  const int64_t outputs = layout.group_outputs;
  norms.axes = {{.size = layout.y.images, .a = groups * pixels},
                {.size = groups, .a = channels_last ? 1 : pixels, .b = outputs, .bias = outputs},
                {.size = outputs, .b = 1, .bias = 1}};
  norms.axes.insert(channels_last ? norms.axes.begin() + 1 : norms.axes.end(),
                    {.size = pixels, .a = channels_last ? groups : 1});
  return linear::product_noise(call, y, target, norms, layout);
}

Terms Conv::terms(const Call& call, int64_t element, TermOrder order) const {
  return linear::terms_of(call.in, ConvLayout(*this, call)(element, order));
}

linear::Factors linear::factors_of(const Conv& op, const Call& call, int64_t element) {
  return ConvLayout(op, call)(element, {});
}

}  // namespace assay
