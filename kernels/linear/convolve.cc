// The three ways to convolve: a plain product, a product of staged patches, and channels side by
// side. They add the same terms in the same order.
#include <algorithm>

#include "kernels/linear/conv_layout.h"
#include "kernels/linear/product.h"
#include "kernels/linear/staging.h"
#include "kernels/parallel.h"

namespace assay::linear {
namespace {

/// The patches of a box, for the channels of one group.
struct Patches final : RightOperand {
  Patches(const Staging& staging, int64_t taps) : box(staging), taps_(taps) {}

  Panels load(int64_t first, int64_t count) override {
    return box.stage_planes(data.from(first / taps_, 0), count / taps_);
  }

  Box box;
  Source data;

 private:
  int64_t taps_;
};

/// Each output pixel reads the input pixel at its own place, so the data is a matrix as it lies.
bool is_pointwise(const ConvLayout& layout) {
  return layout.x.space == layout.y.space &&
         std::all_of(layout.windows.begin(), layout.windows.end(), [](const Window& window) {
           return window.size == 1 && window.stride == 1 && window.before == 0;
         });
}

void convolve_pointwise(const ConvLayout& layout, std::span<const Tensor> in, Tensor& result) {
  const auto& [x, w, y, windows, groups, outputs] = layout;
  const Source data = source_of(in[0], x.channel_step, x.pixel_step);
  const Source weights = source_of(in[1], w.output_step, w.input_step);
  const Source bias = source_of(bias_of(in), 1, 0);
  const Sink to = sink_of(result, y.channel_step, y.pixel_step);
  const BatchAxis by_group{groups, outputs * w.output_step, w.inputs * x.channel_step, outputs,
                           outputs * y.channel_step};
  if (x.channel_step == 1 && y.channel_step == 1) {
    const BatchAxis swapped{groups, by_group.b, by_group.a, by_group.bias, by_group.result};
    return multiply(
        {data.transposed().with_steps(x.channels, 1), weights.transposed(), bias.transposed(),
         to.with_steps(y.channels, 1), x.images * x.pixels, w.inputs, outputs},
        {&swapped, 1});
  }
  const BatchAxis batch[] = {{x.images, 0, x.image_step, 0, y.image_step}, by_group};
  multiply({weights, data, bias, to, outputs, w.inputs, x.pixels}, batch);
}

void convolve_patches(const ConvLayout& layout, std::span<const Tensor> in, Tensor& result) {
  const Maps& x = layout.x;
  const Maps& y = layout.y;
  const Filter& w = layout.w;
  const Staging staging(layout, false);
  const Dims& space = staging.output;
  const int64_t boxes = staging.boxes;
  const int64_t blocks = x.images * boxes * layout.groups;
  const int64_t band = rows_per_task(layout.group_outputs, blocks);
  const int64_t bands = divide_up(layout.group_outputs, band);
  const bool taps_follow = w.inputs == 1 || w.input_step == w.taps * w.tap_step;
  const Source weights = source_of(in[1], w.output_step, taps_follow ? w.tap_step : w.input_step);
  const Source data = source_of(in[0], x.channel_step, x.pixel_step);
  const Source bias = source_of(bias_of(in), 1, 0);
  const Sink to = sink_of(result, y.channel_step, y.pixel_step);

  const int64_t cost = (band + 2) * staging.height * staging.width * (w.inputs * w.taps + 8) / 16;
  parallel_for(blocks * bands, cost, [&](int64_t first, int64_t last) {
    Patches patches(staging, w.taps);
    const Box& box = patches.box;
    BlockProduct block{.taps = taps_follow ? 1 : w.taps,
                       .tap_step = w.tap_step,
                       .depth = w.inputs * w.taps,
                       .held_depth = staging.held_channels * w.taps,
                       .fused = has_exact_products(data.dtype, weights.dtype),
                       .run_pitch = staging.pitch,
                       .run_step = space.back()};
    for (int64_t task = first; task < last; ++task) {
      const int64_t row = task % bands * band;
      const int64_t group = task / bands % layout.groups;
      const int64_t place = task / bands / layout.groups;
      const int64_t image = place / boxes;
      const int64_t output = group * layout.group_outputs + row;
      patches.box.move_to(place % boxes);
      patches.data = data.moved(x.position(image, group * w.inputs, 0));
      const bool one_run = box.width == staging.pitch && box.width == space.back();
      block.runs = one_run ? 1 : box.height;
      block.run_length = one_run ? box.height * box.width : box.width;
      block.rows = std::min(band, layout.group_outputs - row);
      block.left = weights.from(output, 0);
      block.bias = bias.from(output, 0);
      block.result = to.moved(y.position(image, output, box.first_pixel));
      block.compute(patches);
    }
  });
}

/// Depthwise, with vectors across channels: those are adjacent, or the maps too small for vectors.
bool suits_channel_lanes(const ConvLayout& layout) {
  return layout.w.inputs == 1 && layout.group_outputs == 1 && layout.groups >= kWidestVector &&
         layout.w.taps <= kStripDepth && (layout.x.channel_step == 1 || layout.x.pixels <= 64);
}

void convolve_channel_lanes(const ConvLayout& layout, std::span<const Tensor> in, Tensor& result) {
  const Maps& x = layout.x;
  const Maps& y = layout.y;
  const Filter& w = layout.w;
  const Staging staging(layout, true);
  const int64_t blocks = divide_up(y.channels, kChannelLanes);
  const Source data = source_of(in[0], x.channel_step, x.pixel_step);
  const Source weights = source_of(in[1], w.tap_step, w.output_step);
  const Sink to = sink_of(result, y.pixel_step, y.channel_step);

  const int64_t cost = staging.height * staging.width * (w.taps + 8) * 4;
  parallel_for(x.images * staging.boxes * blocks, cost, [&](int64_t first, int64_t last) {
    thread_local Scratch scratch;
    const int64_t cells = staging.height * staging.width;
    double* bias = scratch.doubles((1 + w.taps + cells) * kChannelLanes);
    double* widened = bias + kChannelLanes;
    double* sums = widened + w.taps * kChannelLanes;
    std::fill_n(bias, kChannelLanes, 0.0);
    Box box(staging);
    for (int64_t task = first; task < last; ++task) {
      const int64_t channel = task % blocks * kChannelLanes;
      const int64_t channels = std::min(kChannelLanes, y.channels - channel);
      const int64_t image = task / blocks / staging.boxes;
      box.move_to(task / blocks % staging.boxes);
      const double* staged = box.stage_lanes(data.moved(x.position(image, channel, 0)), channels);
      widen_block(weights.from(0, channel), w.taps, channels, widened, kChannelLanes);
      if (in.size() > 2) in[2].read(channel, std::span(bias, channels));
      // Whole rows of the result follow each other, so they are stored at once.
      const int64_t band =
          box.width == staging.output.back() && y.channel_step != 1 ? box.height : 1;
      for (int64_t row = 0; row < box.height; ++row) {
        multiply_lanes({widened, staged + row * staging.pitch * kChannelLanes,
                        std::span(staging.offsets).first(w.taps), box.width,
                        sums + row % band * box.width * kChannelLanes,
                        has_exact_products(data.dtype, weights.dtype)});
        if ((row + 1) % band != 0) continue;
        const int64_t pixel = box.first_pixel + (row + 1 - band) * staging.output.back();
        store_block(sums, kChannelLanes, band * box.width, channels, {bias, 0, 1},
                    to.moved(y.position(image, channel, pixel)));
      }
    }
  });
}

}  // namespace

void convolve(const ConvLayout& layout, std::span<const Tensor> in, Tensor& result) {
  if (suits_channel_lanes(layout)) return convolve_channel_lanes(layout, in, result);
  if (is_pointwise(layout)) return convolve_pointwise(layout, in, result);
  convolve_patches(layout, in, result);
}

}  // namespace assay::linear
