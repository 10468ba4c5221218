#include "kernels/linear/conv_transpose.h"

#include <algorithm>

#include "kernels/linear/conv_layout.h"
#include "kernels/linear/factors.h"
#include "kernels/linear/product.h"
#include "kernels/linear/product_noise.h"
#include "kernels/parallel.h"

namespace assay {
namespace {

// Products that wait to be scattered: about as many as a second-level cache holds.
constexpr int64_t kScatterDoubles = 1 << 17;

struct ScatterAxis {
  Dim size;    // of the result
  Dim before;  // cells cut from its start; negative if cells are added
};

ScatterAxis scatter_axis(const ConvTranspose& op, size_t axis, const Window& window, Dim input) {
  window.count(kUnknown);  // checks the fields
  const Dim extra = op.output_padding.empty() ? 0 : op.output_padding[axis];
  require(extra >= 0 && extra < Dim{1} << 31, "the output padding is {}", extra);
  const bool derived = !op.output_size.empty() || window.padding != Padding::given;
  Dim size = kUnknown;
  if (!op.output_size.empty()) {
    size = op.output_size[axis];
    require(size >= 0, "the output size is {}", size);
  } else if (derived) {
    size = multiply_dims(input, window.stride);
  }
  if (input == kUnknown || window.size == kUnknown) return {size, kUnknown};
  const Dim full =
      add_dims(multiply_dims(input, window.stride), window.span() + extra) - window.stride;
  if (!derived) {
    size = full - window.before - window.after;
    require(size >= 0, "the padding {} and {} is more than the {} cells of the result",
            window.before, window.after, full);
    return {size, window.before};
  }
  // A result that is larger than the scattered cells grows at its end.
  const Dim total = std::max<Dim>(full - size, 0);
  return {size, window.padding == Padding::same_upper ? total / 2 : total - total / 2};
}

/// A call, with every size known and the padding spelled out.
struct ScatterLayout {
  linear::Maps x;
  linear::Filter w;  // its outputs are our input channels
  linear::Maps y;
  Windows windows;
  int64_t group_inputs;

  ScatterLayout(const ConvTranspose& op, const Call& call)
      : x(call.in[0].dims(), op.channels_last),
        w(call.in[1].dims(), op.filter),
        y(call.out[0].dims(), op.channels_last),
        windows(linear::sized_windows(op.windows, w)),
        group_inputs(x.channels / op.groups) {
    for (size_t axis = 0; axis < windows.size(); ++axis) {
      windows[axis].before = scatter_axis(op, axis, windows[axis], x.space[axis]).before;
    }
  }

  linear::Factors operator()(int64_t element, TermOrder order) const {
    const int64_t image = element / y.image_step;
    const int64_t output = element / y.channel_step % y.channels;
    const Dims at = unravel(element / y.pixel_step % y.pixels, y.space);
    const auto taps = linear::meeting_taps(windows, x.space, [&](size_t axis, int64_t tap) {
      const Window& window = windows[axis];
      const int64_t cell = at[axis] + window.before - tap * window.dilation;
      return cell % window.stride == 0 ? cell / window.stride : -1;
    });
    const int64_t first = output / w.inputs * group_inputs;
    linear::Factors factors =
        linear::tap_factors(taps, group_inputs, order, [&](int64_t c, const linear::Tap& tap) {
          return linear::Factors::Pair{x.position(image, first + c, tap.pixel),
                                       w.position(first + c, output % w.inputs, tap.tap)};
        });
    factors.bias = output;
    return factors;
  }

  /// Input pixels that are neighbours on the last axis, and where one tap puts them.
  struct Run {
    int64_t tap;
    int64_t from;
    int64_t to;
    int64_t count;
  };

  /// The runs of input pixels [first, last), by ascending tap. `from` counts from `first`.
  std::vector<Run> runs(int64_t first, int64_t last) const {
    std::vector<Run> found;
    const size_t inner = windows.size() - 1;
    for (int64_t tap = 0; tap < w.taps; ++tap) {
      const Dims offset = unravel(tap, w.space);
      const auto cell = [&](size_t axis, int64_t i) {
        const Window& window = windows[axis];
        return i * window.stride + offset[axis] * window.dilation - window.before;
      };
      for (int64_t pixel = first, count = 0; pixel < last; pixel += count) {
        const int64_t column = pixel % x.space[inner];
        count = std::min(last - pixel, x.space[inner] - column);
        const linear::Inside inside(cell(inner, column), windows[inner].stride, count,
                                    y.space[inner]);
        bool lands = inside.count() > 0;
        int64_t to = inside.source;
        int64_t rest = pixel / x.space[inner];
        for (size_t axis = inner; lands && axis-- > 0; rest /= x.space[axis]) {
          const int64_t i = cell(axis, rest % x.space[axis]);
          lands = i >= 0 && i < y.space[axis];
          if (lands) to += i * product(y.space, static_cast<int>(axis) + 1);
        }
        if (lands) found.push_back({tap, pixel - first + inside.first, to, inside.count()});
      }
    }
    return found;
  }

  /// Adds values[tap·tap_step + pixel·pixel_step] to the map of one output channel.
  void scatter(const std::vector<Run>& all, const double* values, int64_t tap_step,
               int64_t pixel_step, double* map) const {
    const int64_t stride = windows.back().stride;
    for (const Run& run : all) {
      const double* from = values + run.tap * tap_step + run.from * pixel_step;
      for (int64_t i = 0; i < run.count; ++i) map[run.to + i * stride] += from[i * pixel_step];
    }
  }
};

void scatter_group(const ScatterLayout& layout, std::span<const Tensor> in, int64_t image,
                   int64_t group, Tensor& result) {
  const linear::Maps& x = layout.x;
  const linear::Maps& y = layout.y;
  const linear::Filter& w = layout.w;
  // Output channels and taps are adjacent in every layout, so together they are one axis of rows.
  const int64_t rows = w.inputs * w.taps;
  const int64_t row_step = std::min(w.input_step, w.tap_step);
  const int64_t chunk = std::min(x.pixels, std::max<int64_t>(kScatterDoubles / rows, 192));
  const int64_t channel = group * layout.group_inputs;
  Tensor sums = Tensor::zeros(DType::f64, {w.inputs, y.pixels});
  Tensor products = Tensor::allocate(DType::f64, {rows, chunk});
  double* maps = sums.as_mutable<double>().data();
  // A later tap reaches an element from an earlier pixel. Taking the last pixels first keeps the
  // taps of every element in order, wherever the chunks end.
  for (int64_t last = layout.group_inputs > 0 ? x.pixels : 0; last > 0; last -= chunk) {
    const int64_t first = std::max<int64_t>(last - chunk, 0);
    linear::multiply({.a = linear::source_of(in[1], row_step, w.output_step).from(0, channel),
                      .b = linear::source_of(in[0], x.channel_step, x.pixel_step)
                               .moved(x.position(image, channel, first)),
                      .result = linear::sink_of(products, chunk, 1),
                      .rows = rows,
                      .depth = layout.group_inputs,
                      .columns = last - first});
    const auto runs = layout.runs(first, last);
    parallel_for(w.inputs, w.taps * chunk, [&](int64_t begin, int64_t end) {
      for (int64_t o = begin; o < end; ++o) {
        layout.scatter(runs, &products.as<double>()[o * w.input_step / row_step * chunk],
                       w.tap_step / row_step * chunk, 1, maps + o * y.pixels);
      }
    });
  }
  std::vector<double> bias(w.inputs);
  if (in.size() > 2) in[2].read(group * w.inputs, bias);
  linear::store_block(maps, y.pixels, w.inputs, y.pixels, {bias.data(), 1, 0},
                      linear::sink_of(result, y.channel_step, y.pixel_step)
                          .moved(y.position(image, group * w.inputs, 0)));
}

}  // namespace

std::string ConvTranspose::attributes() const {
  std::string text = to_string(windows);
  if (!output_padding.empty()) text += ", output_padding=" + list_text(output_padding);
  if (!output_size.empty()) text += ", output_size=" + list_text(output_size);
  return text + linear::layout_text(groups, channels_last, filter);
}

Type ConvTranspose::infer(Operands in) const {
  const DType dtype = linear::sum_type(in);
  require(groups >= 1, "a convolution has {} groups", groups);
  const linear::Maps x(linear::spatial_operand(in[0], windows, "data"), channels_last);
  const linear::Filter w(linear::spatial_operand(in[1], windows, "filter"), filter);
  for (const Dims* list : {&output_padding, &output_size}) {
    require(list->empty() || list->size() == windows.size(),
            "the output {} has {} values for {} spatial axes",
            list == &output_size ? "size" : "padding", list->size(), windows.size());
  }
  require(may_equal(x.channels, w.outputs),
          "the data {} has {} channels, but the filter {} takes {}", in[0], x.channels, in[1],
          w.outputs);
  const Dim outputs = linear::biased_channels(in, multiply_dims(w.inputs, groups));
  for (const Dim channels : {better_known(x.channels, w.outputs), outputs}) {
    require(channels == kUnknown || channels % groups == 0,
            "{} channels do not divide into {} groups", channels, groups);
  }
  Dims space;
  for (const Window& window : linear::sized_windows(windows, w)) {
    space.push_back(scatter_axis(*this, space.size(), window, x.space[space.size()]).size);
  }
  return {dtype, linear::map_dims(x.images, outputs, std::move(space), channels_last)};
}

Tensor ConvTranspose::eval(const Call& call) const {
  if (product(call.out[0].dims()) == 0) return call.allocate();
  const ScatterLayout layout(*this, call);
  if (linear::needs_wrapping_sums(call.in, layout.group_inputs * layout.w.taps)) {
    return linear::wrapping_sums(call, layout);
  }
  Tensor y = call.allocate();
  parallel_for(layout.y.images * groups, layout.w.inputs * layout.y.pixels,
               [&](int64_t first, int64_t last) {
                 for (int64_t i = first; i < last; ++i) {
                   scatter_group(layout, call.in, i / groups, i % groups, y);
                 }
               });
  return y;
}

/// Only some taps reach each element, so its norms and its number of terms count just those.
Tensor ConvTranspose::noise(const Call& call, const Tensor& y, const Noise& target) const {
  const ScatterLayout layout(*this, call);
  const linear::Maps& x = layout.x;
  const linear::Filter& w = layout.w;
  const int64_t pixels = layout.y.pixels;
  const int64_t inputs = layout.group_inputs;
  const auto runs = layout.runs(0, inputs > 0 ? x.pixels : 0);
  linear::Norms norms{.a = Tensor::zeros(DType::f64, {x.images, groups, pixels}),
                      .b = Tensor::zeros(DType::f64, {layout.y.channels, pixels}),
                      .depth = std::vector<double>(pixels),
                      .two_orders = inputs > 1 && w.taps > 1};
  const auto terms_of_tap = static_cast<double>(inputs);
  layout.scatter(runs, &terms_of_tap, 0, 0, norms.depth.data());
  const int64_t row_step = std::min(w.input_step, w.tap_step);
  for (int64_t group = 0; !runs.empty() && group < groups; ++group) {
    for (int64_t image = 0; image < x.images; ++image) {
      const auto data = linear::source_of(call.in[0], x.pixel_step, x.channel_step)
                            .moved(x.position(image, group * inputs, 0));
      const Tensor by_pixel = linear::sum_row_squares(data, x.pixels, inputs);
      layout.scatter(runs, by_pixel.as<double>().data(), 0, 1,
                     &norms.a.as_mutable<double>()[(image * groups + group) * pixels]);
    }
    const auto weights =
        linear::source_of(call.in[1], row_step, w.output_step).from(0, group * inputs);
    const Tensor by_tap = linear::sum_row_squares(weights, w.inputs * w.taps, inputs);
    for (int64_t o = 0; o < w.inputs; ++o) {
      layout.scatter(runs, &by_tap.as<double>()[o * w.input_step / row_step], w.tap_step / row_step,
                     0, &norms.b.as_mutable<double>()[(group * w.inputs + o) * pixels]);
    }
  }
  norms.axes = {{.size = x.images, .a = groups * pixels},
                {.size = groups, .a = pixels, .b = w.inputs * pixels, .bias = w.inputs},
                {.size = w.inputs, .b = pixels, .bias = 1}};
  norms.axes.insert(channels_last ? norms.axes.begin() + 1 : norms.axes.end(),
                    {.size = pixels, .a = 1, .b = 1, .depth = 1});
  return linear::product_noise(call, y, target, norms, layout);
}

Terms ConvTranspose::terms(const Call& call, int64_t element, TermOrder order) const {
  return linear::terms_of(call.in, ScatterLayout(*this, call)(element, order));
}

linear::Factors linear::factors_of(const ConvTranspose& op, const Call& call, int64_t element) {
  return ScatterLayout(op, call)(element, {});
}

}  // namespace assay
