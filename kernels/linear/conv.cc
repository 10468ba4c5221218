#include "kernels/linear/conv.h"

#include <algorithm>
#include <cmath>

#include "kernels/linear/conv_layout.h"
#include "kernels/linear/product_noise.h"

namespace assay {
namespace {

using linear::ConvLayout;

// A fast transform mixes the pixels of a tile, so each one's error follows the tile's largest
// patch. The outputs of a tile of Winograd's F(6,3) are at most this far apart.
constexpr Dim kFastReach = 5;

/// Slides windows over maps [outer, space..., inner], one axis after another, and folds the cells
/// under each with `fold`, starting from zero.
template <class Fold>
std::vector<double> fold_windows(std::vector<double> maps, int64_t outer, Dims space, int64_t inner,
                                 const Windows& windows, const Dims& counts, Fold fold) {
  for (int axis = 0; axis < std::ssize(space); ++axis) {
    const Window& window = windows[axis];
    const int64_t lines = outer * product(space, 0, axis);
    const int64_t run = product(space, axis + 1) * inner;
    std::vector<double> folded(lines * counts[axis] * run);
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const linear::Inside inside(tap * window.dilation - window.before, window.stride,
                                  counts[axis], space[axis]);
      // With a stride of one, the cells of a line are one run.
      const int64_t runs = window.stride == 1 ? 1 : inside.count();
      const int64_t length = window.stride == 1 ? inside.count() * run : run;
      for (int64_t line = 0; inside.count() > 0 && line < lines; ++line) {
        const double* from = maps.data() + (line * space[axis] + inside.source) * run;
        double* to = folded.data() + (line * counts[axis] + inside.first) * run;
        for (int64_t r = 0; r < runs; ++r, from += window.stride * run, to += run) {
          for (int64_t i = 0; i < length; ++i) to[i] = fold(to[i], from[i]);
        }
      }
    }
    maps = std::move(folded);
    space[axis] = counts[axis];
  }
  return maps;
}

/// The squared norm of each patch: [image, group, pixel], or [image, pixel, group].
std::vector<double> patch_squares(const ConvLayout& layout, const Tensor& data, bool channels_last,
                                  bool fast_algorithm) {
  const linear::Maps& x = layout.x;
  const int64_t outer = x.images * (channels_last ? 1 : layout.groups);
  const int64_t inner = channels_last ? layout.groups : 1;
  std::vector<double> squares =
      channels_last ? linear::sum_squares(data, outer * x.pixels * inner, layout.w.inputs, 1)
                    : linear::sum_squares(data, outer, layout.w.inputs, x.pixels);
  squares = fold_windows(std::move(squares), outer, x.space, inner, layout.windows, layout.y.space,
                         std::plus());
  if (!fast_algorithm) return squares;
  // An infinite patch must not excuse its neighbours.
  std::vector<double> finite = squares;
  std::replace_if(
      finite.begin(), finite.end(), [](double square) { return !std::isfinite(square); }, 0.0);
  const Windows around(x.space.size(), {.size = 2 * kFastReach + 1, .before = kFastReach});
  std::vector<double> largest =
      fold_windows(std::move(finite), outer, layout.y.space, inner, around, layout.y.space,
                   [](double a, double b) { return std::max(a, b); });
  for (size_t i = 0; i < squares.size(); ++i) squares[i] = std::max(squares[i], largest[i]);
  return squares;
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
  linear::Norms norms{.a = patch_squares(layout, call.in[0], channels_last, target.fast_algorithm),
                      .b = filter == FilterLayout::hwio
                               ? linear::sum_squares(call.in[1], 1, depth, layout.w.outputs)
                               : linear::sum_squares(call.in[1], layout.w.outputs, depth, 1),
                      .depth = {static_cast<double>(depth)},
                      .two_orders = layout.w.inputs > 1 && layout.w.taps > 1};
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

}  // namespace assay
