// The sizes and strides of a convolution, whatever the order of its operands' axes.
#pragma once

#include "kernels/linear/conv.h"

namespace assay::linear {

/// Data or a result. Its spatial axes are adjacent, so a pixel has one row-major index.
struct Maps {
  Maps(const Dims& dims, bool channels_last);

  Dim images;
  Dim channels;
  Dims space;

  // For known sizes only.
  int64_t pixels;
  int64_t image_step;
  int64_t channel_step;
  int64_t pixel_step;

  int64_t position(int64_t image, int64_t channel, int64_t pixel) const {
    return image * image_step + channel * channel_step + pixel * pixel_step;
  }
};

Dims map_dims(Dim images, Dim channels, Dims space, bool channels_last);

struct Filter {
  Filter(const Dims& dims, FilterLayout layout);

  Dim outputs;
  Dim inputs;  // of one group
  Dims space;

  // For known sizes only.
  int64_t taps;
  int64_t output_step;
  int64_t input_step;
  int64_t tap_step;

  int64_t position(int64_t output, int64_t input, int64_t tap) const {
    return output * output_step + input * input_step + tap * tap_step;
  }
};

/// The sizes of an operand with as many spatial axes as there are windows.
Dims spatial_operand(const Type& operand, const Windows& windows, std::string_view role);
/// The windows with the filter's sizes, which must agree with those that they have.
Windows sized_windows(Windows windows, const Filter& filter);
/// Checks the bias, if any, and gives what is then known of the number of output channels.
Dim biased_channels(Operands in, Dim channels);
std::string layout_text(int64_t groups, bool channels_last, FilterLayout filter);

/// Of the cells start + i·stride for i in [0, cells), those in [first, last) lie on an axis of
/// `size` cells, and the first of them is `source`.
struct Inside {
  Inside(int64_t start, int64_t stride, int64_t cells, int64_t size);
  int64_t count() const { return last - first; }

  int64_t first;
  int64_t last;
  int64_t source;
};

/// A tap of the filter, and the input pixel that it meets.
struct Tap {
  int64_t tap;
  int64_t pixel;
};

/// The taps, in order, whose `cell` lies inside the input on every axis.
std::vector<Tap> meeting_taps(const Windows& windows, const Dims& input,
                              const std::function<int64_t(size_t axis, int64_t tap)>& cell);

/// Lists each of `channels` channels with each tap, in the given order. `pair(channel, tap)` places
/// one.
template <class PairOf>
Factors tap_factors(const std::vector<Tap>& taps, int64_t channels, TermOrder order,
                    const PairOf& pair) {
  Factors factors;
  const int64_t count = std::ssize(taps);
  factors.pairs.resize(channels * count);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t t = 0; t < count; ++t) {
      factors.pairs[order == TermOrder::channels_first ? c * count + t : t * channels + c] =
          pair(c, taps[t]);
    }
  }
  return factors;
}

/// A call of `Conv`, with every size known and the padding spelled out.
struct ConvLayout {
  ConvLayout(const Conv& op, const Call& call);
  Factors operator()(int64_t element, TermOrder order) const;

  Maps x;
  Filter w;
  Maps y;
  Windows windows;
  int64_t groups;
  int64_t group_outputs;
};

/// Writes every element of `y`, which is not empty.
void convolve(const ConvLayout& layout, std::span<const Tensor> in, Tensor& y);

}  // namespace assay::linear
