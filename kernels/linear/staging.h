// The patches of a convolution, without unfolding them.
//
// A task takes a box of output pixels, and stages the input under it as planes of doubles, padded
// and split by stride. In those planes the cells that one tap meets are consecutive, so a row of
// the right operand is only an offset. Cells between the rows of a box give sums that are dropped.
#pragma once

#include <vector>

#include "kernels/linear/block.h"
#include "kernels/linear/conv_layout.h"

namespace assay::linear {

/// How one spatial axis is staged. Cell i of a phase is input cell (first + i)·stride + start,
/// where `first` is the box's first output, and a tap reads one phase from its shift on.
struct StagedAxis {
  /// Taps share a phase if they are a multiple of the stride apart, unless `unfolded`.
  StagedAxis(const Window& window, bool unfolded);

  Dims starts;  // by phase
  Dims phases;  // by tap
  Dims shifts;  // by tap
  int64_t halo = 0;
};

/// What all boxes of a convolution share. A box spans the last two axes, and one cell of others.
struct Staging {
  /// With `channel_lanes`, a cell holds kChannelLanes channels.
  Staging(const ConvLayout& layout, bool channel_lanes);

  Windows windows;  // at least two
  Dims input;
  Dims output;
  std::vector<StagedAxis> axes;
  int64_t boxes = 0;   // in an image
  int64_t height = 0;  // of a box
  int64_t width = 0;
  int64_t pitch = 0;  // cells in a staged row, a plane and a channel
  int64_t plane = 0;
  int64_t channel = 0;
  int64_t held_channels = 0;
  Dims offsets;  // by held channel, then by tap

 private:
  void choose_box(const ConvLayout& layout, bool channel_lanes);
};

/// One box at a time. What it stages is valid until its thread stages again.
class Box {
 public:
  explicit Box(const Staging& staging) : staging_(staging) {}

  void move_to(int64_t box);
  // In `data` a row is a channel, and a column is a pixel.
  Panels stage_planes(const Source& data, int64_t channels) const;
  const double* stage_lanes(const Source& data, int64_t channels) const;

  int64_t height = 0;
  int64_t width = 0;
  int64_t first_pixel = 0;

 private:
  /// The part of a plane that lies inside the input, in pixels and cells.
  struct Copy {
    int64_t from = 0;
    int64_t to = 0;
    int64_t plane = 0;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t row_step = 0;
  };

  void plan_copies(const Dims& corner, size_t axis, const Copy& outer);
  void add_copy(const Copy& copy);
  double* cleared(int64_t doubles) const;

  const Staging& staging_;
  int64_t box_ = -1;
  std::vector<Copy> copies_;
  bool padded_ = false;
};

}  // namespace assay::linear
