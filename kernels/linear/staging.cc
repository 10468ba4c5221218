#include "kernels/linear/staging.h"

#include <algorithm>

#include "kernels/linear/product.h"

namespace assay::linear {

StagedAxis::StagedAxis(const Window& window, bool unfolded) {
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

Staging::Staging(const ConvLayout& layout, bool channel_lanes)
    : windows(layout.windows), input(layout.x.space), output(layout.y.space) {
  if (windows.size() == 1) {
    windows.insert(windows.begin(), Window());
    input.insert(input.begin(), 1);
    output.insert(output.begin(), 1);
  }
  // A stride that is never taken could only overflow the steps.
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    if (output[axis] == 1) windows[axis].stride = 1;
  }
  choose_box(layout, channel_lanes);
  boxes = product(output, 0, static_cast<int>(output.size()) - 2) *
          divide_up(output.end()[-2], height) * divide_up(output.back(), width);
  pitch = width + axes.back().halo;
  // Rows that start on a cache line are read faster, so they do where that costs no more vectors.
  const auto vectors = [&](int64_t step) {
    return divide_up((height - 1) * step + width, kWidestVector);
  };
  if (const int64_t aligned = round_up(pitch, kWidestVector); vectors(aligned) == vectors(pitch))
    pitch = aligned;
  plane = round_up((height + axes.end()[-2].halo) * pitch, kWidestVector);
  Dims tap_offsets{0};
  int64_t planes = 1;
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
  // An odd number of cache lines spreads the channels over all cache sets.
  channel = (planes * plane / kWidestVector | 1) * kWidestVector;
  held_channels = even_part(std::max<int64_t>(layout.w.inputs, 1),
                            std::max<int64_t>(held_doubles() / channel, 1));
  for (int64_t c = 0; c < held_channels; ++c) {
    for (const int64_t offset : tap_offsets) offsets.push_back(c * channel + offset);
  }
}

void Staging::choose_box(const ConvLayout& layout, bool channel_lanes) {
  const size_t last = windows.size() - 1;
  const int64_t out_width = output[last];
  const int64_t out_height = output[last - 1];
  for (size_t axis = 0; axis <= last; ++axis) axes.emplace_back(windows[axis], axis + 1 < last);

  // Unfolding the last axis copies more, but leaves no cells between rows to be summed in vain.
  // Both sides are rough cycles for one row of one channel.
  const double wasted = static_cast<double>(axes[last].halo) *
                        static_cast<double>(layout.w.taps * (layout.group_outputs + 2)) / 16;
  const int64_t copies = windows[last].size - std::ssize(axes[last].starts);
  const int64_t copying = copies * (out_width / 4 + 12);
  if (!channel_lanes && out_height > 1 && wasted > static_cast<double>(copying)) {
    axes[last] = StagedAxis(windows[last], true);
  }
  int64_t phases = 1;
  for (const StagedAxis& axis : axes) phases *= std::ssize(axis.starts);
  const int64_t cells = std::max<int64_t>(layout.w.inputs, 1) * phases;  // for one output pixel
  const int64_t least = std::clamp<int64_t>(held_doubles() / phases, kPanelColumns, 216);
  const int64_t most = layout.group_outputs < kStripRows ? 1536 : 512;
  const int64_t columns = channel_lanes ? std::max<int64_t>(160 / phases, 8)
                                        : std::clamp(held_doubles() * 3 / 4 / cells, least, most);
  const int64_t widest = channel_lanes && out_height > 1 ? 16 : columns;
  width = out_width <= widest ? out_width : even_part(out_width, widest, channel_lanes ? 1 : 8);
  height = even_part(out_height, std::max<int64_t>(columns / (width + axes[last].halo), 1));

  // A wide dilation would stage more cells between the taps than under them.
  for (const size_t axis : {last - 1, last}) {
    const int64_t extent = axis == last ? width : height;
    if (axes[axis].halo > extent * windows[axis].size) axes[axis] = StagedAxis(windows[axis], true);
  }
}

void Box::move_to(int64_t box) {
  if (box == box_) return;
  box_ = box;
  const Staging& s = staging_;
  const size_t last = s.axes.size() - 1;
  Dims corner(last + 1);
  for (size_t axis = last + 1; axis-- > 0;) {
    const int64_t extent = axis == last ? s.width : axis + 1 == last ? s.height : 1;
    const int64_t boxes = divide_up(s.output[axis], extent);
    corner[axis] = box % boxes * extent;
    box /= boxes;
  }
  height = std::min(s.height, s.output[last - 1] - corner[last - 1]);
  width = std::min(s.width, s.output[last] - corner[last]);
  first_pixel = 0;
  for (size_t axis = 0; axis <= last; ++axis) {
    first_pixel = first_pixel * s.output[axis] + corner[axis];
  }
  copies_.clear();
  padded_ = false;
  plan_copies(corner, 0, {});
}

void Box::plan_copies(const Dims& corner, size_t axis, const Copy& outer) {
  const Staging& s = staging_;
  const bool is_last = axis + 1 == corner.size();
  const StagedAxis& staged = s.axes[axis];
  const int64_t stride = s.windows[axis].stride;
  const int64_t cells = (is_last ? width : axis + 2 == corner.size() ? height : 1) + staged.halo;
  for (int64_t phase = 0; phase < std::ssize(staged.starts); ++phase) {
    const Inside inside(corner[axis] * stride + staged.starts[phase], stride, cells, s.input[axis]);
    padded_ = padded_ || inside.count() < cells;
    if (inside.count() == 0) continue;
    Copy copy{.from = outer.from * s.input[axis] + inside.source,
              .to = outer.to * s.pitch + inside.first,
              .plane = outer.plane * std::ssize(staged.starts) + phase,
              .rows = outer.columns,
              .columns = inside.count(),
              .row_step = s.windows.end()[-2].stride * s.input.back()};
    if (is_last) {
      copy.to += copy.plane * s.plane;
      add_copy(copy);
    } else {
      plan_copies(corner, axis + 1, copy);
    }
  }
}

/// Single rows that start at neighbouring pixels, as the phases of a long stride do, are copied
/// together as one transposed block.
void Box::add_copy(const Copy& copy) {
  Copy* last = copies_.empty() ? nullptr : &copies_.back();
  if (last != nullptr && copy.rows == 1 && (last->rows == 1 || last->row_step == 1) &&
      copy.columns == last->columns && copy.from == last->from + last->rows &&
      copy.to == last->to + last->rows * staging_.pitch) {
    last->row_step = 1;
    ++last->rows;
  } else {
    copies_.push_back(copy);
  }
}

double* Box::cleared(int64_t doubles) const {
  thread_local Scratch scratch;
  double* to = scratch.doubles(doubles);
  if (padded_) std::fill_n(to, doubles, 0.0);
  return to;
}

Panels Box::stage_planes(const Source& data, int64_t channels) const {
  const Staging& s = staging_;
  double* to = cleared(channels * s.channel);
  const int64_t column_step = s.windows.back().stride * data.column_step;
  if (channels > 1 && (data.row_step == 1 || s.channel <= kWidestVector)) {
    for (const Copy& copy : copies_) {
      for (int64_t i = 0; i < copy.rows; ++i) {
        const Source from = data.from(0, copy.from + i * copy.row_step);
        widen_block(from.with_steps(data.row_step, column_step), channels, copy.columns,
                    to + copy.to + i * s.pitch, s.channel);
      }
    }
  } else {
    for (int64_t c = 0; c < channels; ++c) {
      for (const Copy& copy : copies_) {
        const Source from = data.from(c, copy.from);
        widen_block(from.with_steps(copy.row_step * data.column_step, column_step), copy.rows,
                    copy.columns, to + c * s.channel + copy.to, s.pitch);
      }
    }
  }
  return {to, s.offsets.data()};
}

const double* Box::stage_lanes(const Source& data, int64_t channels) const {
  const Staging& s = staging_;
  double* to = cleared(s.channel * kChannelLanes);
  const int64_t column_step = s.windows.back().stride * data.column_step;
  for (const Copy& copy : copies_) {
    for (int64_t i = 0; i < copy.rows; ++i) {
      const Source from = data.from(0, copy.from + i * copy.row_step);
      widen_block(from.with_steps(column_step, data.row_step), copy.columns, channels,
                  to + (copy.to + i * s.pitch) * kChannelLanes, kChannelLanes);
    }
  }
  return to;
}

}  // namespace assay::linear
