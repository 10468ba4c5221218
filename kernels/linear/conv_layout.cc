#include "kernels/linear/conv_layout.h"

#include <algorithm>

#include "kernels/linear/product.h"

namespace assay::linear {

Maps::Maps(const Dims& dims, bool channels_last)
    : images(dims[0]),
      channels(channels_last ? dims.back() : dims[1]),
      space(dims.begin() + (channels_last ? 1 : 2), dims.end() - (channels_last ? 1 : 0)),
      pixels(product(space)),
      image_step(multiply_dims(channels, pixels)),
      channel_step(channels_last ? 1 : pixels),
      pixel_step(channels_last ? channels : 1) {}

Dims map_dims(Dim images, Dim channels, Dims space, bool channels_last) {
  space.insert(channels_last ? space.end() : space.begin(), channels);
  space.insert(space.begin(), images);
  return space;
}

Filter::Filter(const Dims& dims, FilterLayout layout) {
  const int rank = static_cast<int>(dims.size());
  const bool hwio = layout == FilterLayout::hwio;
  const bool oihw = layout == FilterLayout::oihw;
  const int output_axis = hwio ? rank - 1 : 0;
  const int input_axis = oihw ? 1 : hwio ? rank - 2 : rank - 1;
  const int first_spatial = oihw ? 2 : hwio ? 0 : 1;
  outputs = dims[output_axis];
  inputs = dims[input_axis];
  space.assign(dims.begin() + first_spatial, dims.begin() + first_spatial + rank - 2);
  taps = product(space);
  output_step = product(dims, output_axis + 1);
  input_step = product(dims, input_axis + 1);
  tap_step = product(dims, first_spatial + rank - 2);
}

Dims spatial_operand(const Type& operand, const Windows& windows, std::string_view role) {
  require(!windows.empty(), "a convolution needs a spatial axis");
  const int rank = static_cast<int>(windows.size()) + 2;
  if (!operand.shape.has_rank()) return Shape::of_rank(rank).dims();
  require(operand.rank() == rank, "with {} spatial axes the {} needs rank {}, but it is {}",
          windows.size(), role, rank, operand);
  return operand.dims();
}

Windows sized_windows(Windows windows, const Filter& filter) {
  constexpr Dim kMaxTaps = 1 << 22;  // tables are kept by tap, even for a filter with no channels
  if (filter.taps > kMaxTaps)
    unsupported("a filter of {} taps is past the limit of {}", filter.taps, kMaxTaps);
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    Dim& size = windows[axis].size;
    require(may_equal(size, filter.space[axis]),
            "on spatial axis {} the window has size {}, but the filter has {}", axis, size,
            filter.space[axis]);
    size = better_known(size, filter.space[axis]);
  }
  return windows;
}

Dim biased_channels(Operands in, Dim channels) {
  if (in.size() < 3 || !in[2].shape.has_rank()) return channels;
  require(in[2].rank() == 1, "the bias must be a vector, not {}", in[2]);
  require(may_equal(in[2].dim(0), channels), "the bias is {}, but there are {} output channels",
          in[2], channels);
  return better_known(channels, in[2].dim(0));
}

std::string layout_text(int64_t groups, bool channels_last, FilterLayout filter) {
  std::string text = groups == 1 ? "" : fmt::format(", groups={}", groups);
  if (channels_last) text += ", channels last";
  if (filter != FilterLayout::oihw) text += filter == FilterLayout::ohwi ? ", ohwi" : ", hwio";
  return text;
}

Inside::Inside(int64_t start, int64_t stride, int64_t cells, int64_t size)
    : first(std::min(start < 0 ? divide_up(-start, stride) : 0, cells)),
      last(std::clamp(start < size ? divide_up(size - start, stride) : 0, first, cells)),
      source(start + first * stride) {}

std::vector<Tap> meeting_taps(const Windows& windows, const Dims& input,
                              const std::function<int64_t(size_t, int64_t)>& cell) {
  std::vector<Tap> taps{{0, 0}};
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    std::vector<Tap> longer;
    for (const Tap& outer : taps) {
      for (int64_t tap = 0; tap < windows[axis].size; ++tap) {
        const int64_t i = cell(axis, tap);
        if (i < 0 || i >= input[axis]) continue;
        longer.push_back({outer.tap * windows[axis].size + tap, outer.pixel * input[axis] + i});
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

ConvLayout::ConvLayout(const Conv& op, const Call& call)
    : x(call.in[0].dims(), op.channels_last),
      w(call.in[1].dims(), op.filter),
      y(call.out[0].dims(), op.channels_last),
      windows(sized_windows(op.windows, w)),
      groups(op.groups),
      group_outputs(w.outputs / groups) {
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    windows[axis] = windows[axis].placed(x.space[axis]);
  }
}

Factors ConvLayout::operator()(int64_t element, TermOrder order) const {
  const int64_t image = element / y.image_step;
  const int64_t output = element / y.channel_step % y.channels;
  const Dims at = unravel(element / y.pixel_step % y.pixels, y.space);
  const std::vector<Tap> taps = meeting_taps(windows, x.space, [&](size_t axis, int64_t tap) {
    return at[axis] * windows[axis].stride + tap * windows[axis].dilation - windows[axis].before;
  });
  const int64_t first_channel = output / group_outputs * w.inputs;
  Factors factors = tap_factors(taps, w.inputs, order, [&](int64_t c, const Tap& tap) {
    return Factors::Pair{x.position(image, first_channel + c, tap.pixel),
                         w.position(output, c, tap.tap)};
  });
  factors.bias = output;
  return factors;
}

}  // namespace assay::linear
