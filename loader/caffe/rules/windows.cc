// Convolution, pooling and resizing.
#include "kernels/linear/conv_transpose.h"
#include "kernels/reduction/pool.h"
#include "kernels/sampling/resample.h"
#include "loader/caffe/rules.h"
#include "lower/sampling.h"

namespace assay::caffe {
namespace {

/// One value for each spatial axis: from STEM_h and STEM_w, or else from a list of one or all.
Dims per_spatial_axis(BlobNode& node, std::string_view list, const std::string& stem, int axes,
                      std::optional<int64_t> otherwise) {
  Dims values = node.integers(list);
  if (node.has(stem + "_h") || node.has(stem + "_w")) {
    values = {node.integer(stem + "_h", otherwise), node.integer(stem + "_w", otherwise)};
  }
  require(!values.empty() || otherwise, "\"{}\" is missing", list);
  if (values.size() <= 1) values = Dims(axes, values.empty() ? *otherwise : values[0]);
  require(std::ssize(values) == axes, "\"{}\" has {} values for {} spatial axes", list,
          values.size(), axes);
  return values;
}

Windows spatial_windows(BlobNode& node, int axes) {
  require(axes > 0, "{} has no spatial axis", node.input(0).type());
  const Dims sizes = per_spatial_axis(node, "kernel_size", "kernel", axes, {});
  const Dims strides = per_spatial_axis(node, "stride", "stride", axes, 1);
  const Dims dilations = per_spatial_axis(node, "dilation", "dilation", axes, 1);
  const Dims pads = per_spatial_axis(node, "pad", "pad", axes, 0);
  Windows windows;
  for (int i = 0; i < axes; ++i) {
    require(sizes[i] > 0, "a window has size {}", sizes[i]);
    windows.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[i]});
  }
  return windows;
}

/// Every input meets the same filter.
Exprs convolve(BlobNode& node, bool is_transposed, int64_t default_groups = 1) {
  node.ignore({"force_nd_im2col"});
  const int rank = node.input(0).rank();
  if (normalize_axis(node.integer("axis", 1), rank) != 1) unsupported("its axis is not 1");
  const Windows windows = spatial_windows(node, rank - 2);
  const int64_t channels = node.integer("num_output");
  const int64_t groups = node.integer("group", default_groups);
  require(groups > 0 && channels > 0, "it has {} outputs in {} groups", channels, groups);
  Dims dims = is_transposed ? Dims{kUnknown, channels / groups} : Dims{channels, kUnknown};
  for (const Window& window : windows) dims.push_back(window.size);
  const Expr filter = node.weights(0, dims);
  const Expr bias = node.flag("bias_term", true) ? node.weights(1, {channels}) : Expr();
  Exprs results;
  for (const Expr& x : node.inputs()) {
    results.push_back(is_transposed
                          ? node.emit(ConvTranspose{windows, {}, {}, groups}, {x, filter, bias})
                          : node.emit(Conv{windows, groups}, {x, filter, bias}));
  }
  return results;
}

Pooling pooling_method(BlobNode& node) {
  return node.choice<Pooling>("pool", {{"MAX", Pooling::max}, {"AVE", Pooling::average}});
}

/// An average counts the declared padding, but not what rounding up adds to it.
Pool pool_over(Pooling method, Windows windows, bool rounds_up) {
  const bool is_padded = windows[0].before != 0 || windows[1].before != 0;
  for (Window& window : windows) window = rounds_up ? rounded_up(window, is_padded) : window;
  windows.insert(windows.begin(), 2, Window());
  return {method, windows, method == Pooling::average && is_padded};
}

Exprs pooling(BlobNode& node) {
  const Expr x = node.input(0);
  require(x.rank() == 4, "{} is not a batch of images", x.type());
  const Pooling method = pooling_method(node);
  const bool is_ceil = node.choice<bool>("round_mode", {{"CEIL", true}, {"FLOOR", false}});
  const bool rounds_up = node.flag("ceil_mode", true) && is_ceil;
  if (node.flag("global_pooling", false)) {
    node.ignore({"stride", "stride_h", "stride_w", "pad", "pad_h", "pad_w"});  // must be 1 and 0
    return {reduce(method == Pooling::max ? Reduction::max : Reduction::mean, x, {2, 3}, true)};
  }
  Pool op = pool_over(method, spatial_windows(node, 2), rounds_up);
  op.with_positions = method == Pooling::max && node.output_count() > 1;
  Exprs results = node.builder().emit_all(make_op(op), {x});
  if (op.with_positions) {
    results[1] = convert(results[1] % (size_of(x, 2) * size_of(x, 3)), DType::f32);
  }
  return results;
}

/// Level n pools into 2^n by 2^n bins.
Expr pyramid_pooling(BlobNode& node) {
  const Expr x = node.input(0);
  const int64_t levels = node.integer("pyramid_height");
  require(x.rank() == 4 && levels > 0 && levels < 16, "cannot pool {} on {} levels", x.type(),
          levels);
  Exprs parts;
  for (Dim bins = 1; bins < Dim{1} << levels; bins *= 2) {
    Windows windows;
    for (const int axis : {2, 3}) {
      const Dim size = add_dims(x.known_dim(axis), bins - 1) / bins;
      const Dim padding = (size * bins - x.dim(axis) + 1) / 2;
      windows.push_back({size, size, 1, padding, padding});
    }
    const Expr pooled = node.emit(pool_over(pooling_method(node), windows, true), {x});
    parts.push_back(levels == 1 ? pooled : flattened_from(pooled, 1));
  }
  return concat(parts, 1);
}

/// DeepLab's bilinear resize, in which corners meet.
Expr interp(BlobNode& node) {
  if (node.integer("pad_beg", 0) != 0 || node.integer("pad_end", 0) != 0) unsupported("it crops");
  const Expr x = node.input(0);
  Expr size = slice(shape_of(node.input(node.input_count() - 1)), 0, 2.0, 4.0);
  if (node.has("zoom_factor") || node.has("shrink_factor")) {
    const double shrink = number(node.integer("shrink_factor", 1));
    size = (size - 1.0) / shrink * number(node.integer("zoom_factor", 1)) + 1.0;
  } else if (node.input_count() == 1) {
    size = integers(node.builder(), {node.integer("height"), node.integer("width")});
  }
  return node.emit(Resample{{2, 3}, {Interpolation::linear}, Coordinates::align_corners},
                   {x, size});
}

}  // namespace

void add_window_rules(Rules& rules) {
  for (const char* type : {"Convolution", "DepthwiseConvolution"}) {
    rules.add(type, [](BlobNode& node) { return convolve(node, false); });
  }
  rules.add("ConvolutionDepthwise",
            [](BlobNode& node) { return convolve(node, false, node.input(0).known_dim(1)); });
  rules.add("Deconvolution", [](BlobNode& node) { return convolve(node, true); });
  rules.add("Interp", interp);
  rules.add("Pooling", pooling);
  rules.add("ROIPooling", [](BlobNode& node) {
    const RoiPool op{RoiMethod::largest_cell, node.integer("pooled_h"), node.integer("pooled_w"),
                     node.real("spatial_scale", 1)};
    return pool_numbered_boxes(op, node.input(0), reshape(node.input(1), {-1.0, 5.0}));
  });
  rules.add("SPP", pyramid_pooling);
  rules.add("Upsample", [](BlobNode& node) {
    if (node.input_count() > 1) unsupported("it unpools by a mask");
    return enlarge(node, node.input(0), {2, 3}, {node.real("scale"), node.real("scale")});
  });
}

}  // namespace assay::caffe
