// Convolution as a product whose right operand is never unfolded.
//
// A task takes a box of output pixels, and stages the input under it as planes of doubles, padded
// and split by stride. In those planes the cells that one tap meets are consecutive, so a row of
// the right operand is only an offset. Cells between the rows of a box give sums that are dropped.
#include <algorithm>

#include "kernels/linear/conv_layout.h"
#include "kernels/linear/product.h"
#include "kernels/parallel.h"

namespace assay::linear {
namespace {

/// How one spatial axis is staged. Cell i of a phase is input cell (first + i)·stride + start,
/// where `first` is the box's first output, and a tap reads one phase from its shift on.
struct StagedAxis {
  Dims starts;  // by phase
  Dims phases;  // by tap
  Dims shifts;  // by tap
  int64_t halo = 0;

  /// Taps share a phase if they are a multiple of the stride apart, unless `unfolded`.
  StagedAxis(const Window& window, bool unfolded) {
    int64_t period = 1;
    while (period < window.size && (unfolded || period * window.dilation % window.stride != 0)) {
      ++period;
    }
    for (int64_t tap = 0; tap < window.size; ++tap) {
      if (tap < period) starts.push_back(tap * window.dilation - window.before);
      halo = (tap - tap % period) * window.dilation / window.stride;
      phases.push_back(tap % period);
      shifts.push_back(halo);
    }
  }
};

/// What all boxes of a convolution share. A box spans the last two axes, and one cell of others.
struct Staging {
  explicit Staging(const ConvLayout& layout) : windows(layout.windows), input(layout.x.space) {
    output = layout.y.space;
    if (windows.size() == 1) {
      windows.insert(windows.begin(), Window());
      input.insert(input.begin(), 1);
      output.insert(output.begin(), 1);
    }
    choose_box(layout);
    pitch = width + axes.back().halo;
    plane = (height + axes.end()[-2].halo) * pitch;
    Dims tap_offsets{0};
    planes = 1;
    for (size_t axis = axes.size(); axis-- > 0;) {
      const int64_t shift_step = axis + 1 == axes.size() ? 1 : pitch;
      Dims longer;
      for (int64_t tap = 0; tap < windows[axis].size; ++tap) {
        const int64_t offset =
            axes[axis].phases[tap] * planes * plane + axes[axis].shifts[tap] * shift_step;
        for (const int64_t inner : tap_offsets) longer.push_back(offset + inner);
      }
      tap_offsets = std::move(longer);
      planes *= std::ssize(axes[axis].starts);
    }
    channel = round_up(planes * plane, kWidestVector);
    const int64_t inputs = std::max<int64_t>(layout.w.inputs, 1);
    held_channels = even_part(inputs, std::max<int64_t>(kHeldDoubles / channel, 1));
    for (int64_t c = 0; c < held_channels; ++c) {
      for (const int64_t offset : tap_offsets) offsets.push_back(c * channel + offset);
    }
  }

  void choose_box(const ConvLayout& layout) {
    const size_t last = windows.size() - 1;
    const int64_t out_width = output[last];
    const int64_t out_height = output[last - 1];
    for (size_t axis = 0; axis <= last; ++axis) axes.emplace_back(windows[axis], axis + 1 < last);

    // Unfolding the last axis copies more, but leaves no cells between rows to be summed in vain.
    // Both sides are rough cycles for one row of one channel.
    const double wasted = static_cast<double>(axes[last].halo) *
                          static_cast<double>(layout.w.taps * (layout.group_outputs + 2)) / 16;
    const int64_t copies = windows[last].size - std::ssize(axes[last].starts);
    if (out_height > 1 && wasted > static_cast<double>(copies * (out_width / 2 + 16))) {
      axes[last] = StagedAxis(windows[last], true);
    }
    int64_t cells = std::max<int64_t>(layout.w.inputs, 1);  // staged for one output pixel
    int64_t phases = 1;
    for (const StagedAxis& axis : axes) phases *= std::ssize(axis.starts);
    cells *= phases;
    const int64_t least = std::clamp<int64_t>(kHeldDoubles / phases, kPanelColumns, 216);
    const int64_t most = layout.group_outputs < kStripRows ? 1536 : 512;
    const int64_t columns = std::clamp(kHeldDoubles * 3 / 4 / cells, least, most);
    width = out_width <= columns ? out_width : even_part(out_width, columns, kWidestVector);
    height = even_part(out_height, std::max<int64_t>(columns / (width + axes[last].halo), 1));

    // A wide dilation would stage more cells between the taps than under them.
    for (const size_t axis : {last - 1, last}) {
      const int64_t extent = axis == last ? width : height;
      if (axes[axis].halo > extent * windows[axis].size) {
        axes[axis] = StagedAxis(windows[axis], true);
      }
    }
  }

  Windows windows;
  Dims input;
  Dims output;
  std::vector<StagedAxis> axes;
  int64_t height = 0;  // of a box
  int64_t width = 0;
  int64_t pitch = 0;  // doubles in a staged row, a plane and a channel
  int64_t plane = 0;
  int64_t channel = 0;
  int64_t planes = 0;
  int64_t held_channels = 0;
  Dims offsets;
};

/// The patches of one box at a time.
class Patches final : public RightOperand {
 public:
  Patches(const Staging& staging, const ConvLayout& layout) : s_(staging), layout_(layout) {}

  void move_to(int64_t box) {
    if (box == box_) return;
    box_ = box;
    const size_t last = s_.axes.size() - 1;
    Dims corner(last + 1);
    for (size_t axis = last + 1; axis-- > 0;) {
      const int64_t extent = axis == last ? s_.width : axis + 1 == last ? s_.height : 1;
      const int64_t boxes = divide_up(s_.output[axis], extent);
      corner[axis] = box % boxes * extent;
      box /= boxes;
    }
    height = std::min(s_.height, s_.output[last - 1] - corner[last - 1]);
    width = std::min(s_.width, s_.output[last] - corner[last]);
    first_pixel = 0;
    for (size_t axis = 0; axis <= last; ++axis) {
      first_pixel = first_pixel * s_.output[axis] + corner[axis];
    }
    copies_.clear();
    padded_ = false;
    plan_copies(corner, 0, {});
  }

  Panels load(int64_t first, int64_t count) override {
    thread_local Scratch staged;
    const int64_t channels = count / layout_.w.taps;
    double* to = staged.doubles(channels * s_.channel);
    if (padded_) std::fill_n(to, channels * s_.channel, 0.0);
    const int64_t channel_step = layout_.x.channel_step;
    const int64_t column_step = s_.windows.back().stride * layout_.x.pixel_step;
    const int64_t row_step = s_.windows.end()[-2].stride * s_.input.back() * layout_.x.pixel_step;
    const Source from = data.moved(first / layout_.w.taps * channel_step);
    if (channels > 1 && (channel_step == 1 || s_.plane == s_.pitch)) {
      for (const Copy& copy : copies_) {
        for (int64_t i = 0; i < copy.rows; ++i) {
          widen_block(from.moved(copy.from + i * row_step).with_steps(channel_step, column_step),
                      channels, copy.columns, to + copy.to + i * s_.pitch, s_.channel);
        }
      }
    } else {
      for (int64_t c = 0; c < channels; ++c) {
        for (const Copy& copy : copies_) {
          widen_block(from.moved(c * channel_step + copy.from).with_steps(row_step, column_step),
                      copy.rows, copy.columns, to + c * s_.channel + copy.to, s_.pitch);
        }
      }
    }
    return {to, s_.offsets.data()};
  }

  Source data;  // the first channel of the group
  int64_t height = 0;
  int64_t width = 0;
  int64_t first_pixel = 0;

 private:
  /// The part of a plane that lies inside the input.
  struct Copy {
    int64_t from = 0;
    int64_t to = 0;
    int64_t plane = 0;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  void plan_copies(const Dims& corner, size_t axis, const Copy& outer) {
    const bool is_last = axis + 1 == corner.size();
    const StagedAxis& staged = s_.axes[axis];
    const int64_t stride = s_.windows[axis].stride;
    const int64_t cells = (is_last ? width : axis + 2 == corner.size() ? height : 1) + staged.halo;
    for (int64_t phase = 0; phase < std::ssize(staged.starts); ++phase) {
      const Inside inside(corner[axis] * stride + staged.starts[phase], stride, cells,
                          s_.input[axis]);
      padded_ = padded_ || inside.count() < cells;
      if (inside.count() == 0) continue;
      Copy copy{outer.from * s_.input[axis] + inside.source, outer.to * s_.pitch + inside.first,
                outer.plane * std::ssize(staged.starts) + phase, outer.columns, inside.count()};
      if (is_last) {
        copy.from *= layout_.x.pixel_step;
        copy.to += copy.plane * s_.plane;
        copies_.push_back(copy);
      } else {
        plan_copies(corner, axis + 1, copy);
      }
    }
  }

  const Staging& s_;
  const ConvLayout& layout_;
  int64_t box_ = -1;
  std::vector<Copy> copies_;
  bool padded_ = false;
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

}  // namespace

void convolve(const ConvLayout& layout, std::span<const Tensor> in, Tensor& result) {
  if (is_pointwise(layout)) return convolve_pointwise(layout, in, result);
  const Maps& x = layout.x;
  const Maps& y = layout.y;
  const Filter& w = layout.w;
  const Staging staging(layout);
  const Dims& space = staging.output;
  const int64_t boxes = product(space, 0, static_cast<int>(space.size()) - 2) *
                        divide_up(space.end()[-2], staging.height) *
                        divide_up(space.back(), staging.width);
  const int64_t blocks = x.images * boxes * layout.groups;
  const int64_t band = rows_per_task(layout.group_outputs, blocks);
  const int64_t bands = divide_up(layout.group_outputs, band);
  const bool taps_follow = w.inputs == 1 || w.input_step == w.taps * w.tap_step;
  const Source weights = source_of(in[1], w.output_step, taps_follow ? w.tap_step : w.input_step);
  const Source data = source_of(in[0], 0, 0);
  const Source bias = source_of(bias_of(in), 1, 0);
  const Sink to = sink_of(result, y.channel_step, y.pixel_step);

  const int64_t cost = (band + 2) * staging.height * staging.width * (w.inputs * w.taps + 8) / 16;
  parallel_for(blocks * bands, cost, [&](int64_t first, int64_t last) {
    Patches patches(staging, layout);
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
      patches.move_to(place % boxes);
      patches.data = data.moved(x.position(image, group * w.inputs, 0));
      const bool one_run = patches.width == staging.pitch && patches.width == space.back();
      block.runs = one_run ? 1 : patches.height;
      block.run_length = one_run ? patches.height * patches.width : patches.width;
      block.rows = std::min(band, layout.group_outputs - row);
      block.left = weights.from(output, 0);
      block.bias = bias.from(output, 0);
      block.result = to.moved(y.position(image, output, patches.first_pixel));
      block.compute(patches);
    }
  });
}

}  // namespace assay::linear
