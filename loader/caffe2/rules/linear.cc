// Convolutions, pools and matrix products.
#include "lower/linear.h"

#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"
#include "loader/caffe2/rules.h"

namespace assay::caffe2 {
namespace {

enum class LegacyPad : uint8_t { given, valid, same, caffe_pooling };

LegacyPad legacy_pad(BlobNode& node) {
  const int64_t code = node.integer("legacy_pad", 0);
  require(code >= 0 && code <= 3, "legacy_pad is {}", code);
  return static_cast<LegacyPad>(code);
}

/// From STEM for all, from STEM_h and STEM_w, or from the list STEMs.
Dims per_spatial_axis(BlobNode& node, const std::string& stem, size_t axes, int64_t otherwise) {
  Dims values = node.integers(stem + "s");
  if (node.has(stem + "_h") && node.has(stem + "_w")) {
    values = {node.integer(stem + "_h"), node.integer(stem + "_w")};
  }
  if (node.has(stem) || values.empty()) values = Dims(axes, node.integer(stem, otherwise));
  require(values.size() == axes, "it has {} of {} for {} spatial axes", values.size(), stem, axes);
  return values;
}

Windows spatial_windows(BlobNode& node) {
  const size_t axes = spatial_axes(node).size();
  const Dims sizes = per_spatial_axis(node, "kernel", axes, kUnknown);
  const Dims strides = per_spatial_axis(node, "stride", axes, 1);
  const Dims dilations = per_spatial_axis(node, "dilation", axes, 1);
  const Dims pads = read_pads(node, axes);
  const Padding padding =
      legacy_pad(node) == LegacyPad::same ? Padding::same_upper : Padding::given;
  Windows windows;
  for (size_t i = 0; i < axes; ++i) {
    windows.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[axes + i], padding});
  }
  return windows;
}

FilterLayout filter_layout(BlobNode& node) {
  return has_channels_last(node) ? FilterLayout::ohwi : FilterLayout::oihw;
}

Expr pool(BlobNode& node, Pooling method) {
  const Expr x = node.input(0);
  const bool counts_padding = node.flag("count_include_pad", false) && method == Pooling::average;
  if (node.flag("global_pooling", false)) {
    spatial_windows(node);  // which it overrides
    return reduce(method == Pooling::max ? Reduction::max : Reduction::mean, x, spatial_axes(node),
                  true);
  }
  const Windows windows = pool_windows(node);
  if (!counts_padding) return node.emit(Pool{method, windows}, {x});
  // Unlike Caffe, it then divides by the whole window even where that overhangs the padding.
  return node.emit(Pool{Pooling::sum, windows}, {x}) / number(cells_in(windows));
}

Expr as_matrix(Expr x, int64_t axis) {
  const Expr rows = flattened_from(x, axis);
  return merge_axes(rows, 0, rows.rank() - 1);
}

Expr matrix_product(BlobNode& node) {
  const MatMul op{node.flag("trans_a", false), node.flag("trans_b", false)};
  const auto operand = [&](int i, std::string_view axis) {
    const Expr x = node.input(i);
    const int64_t first = node.integer(axis, 1);
    return x.rank() == 1 ? unsqueeze(x, {1}) : as_matrix(x, first);
  };
  return node.emit(op, {operand(0, "axis_a"), operand(1, "axis_b")});
}

Expr batch_matrix_product(BlobNode& node) {
  node.ignore({"broadcast"});
  const auto operand = [&](int i, std::string_view transposed) {
    const Expr x = node.input(i);
    return node.flag(transposed, false) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  const Expr y = matmul(operand(0, "trans_a"), operand(1, "trans_b"));
  return y.rank() == 0 ? unsqueeze(y, {0}) : y;
}

Expr dot_product(BlobNode& node) {
  const Expr products = node.input(0) * node.input(1);
  return reduce(Reduction::sum, products, axis_range(1, products.rank()));
}

}  // namespace

Dims read_pads(BlobNode& node, size_t axes) {
  Dims pads = node.integers("pads");
  if (node.has("pad_t") || node.has("pad_l") || node.has("pad_b") || node.has("pad_r")) {
    pads = {node.integer("pad_t", 0), node.integer("pad_l", 0), node.integer("pad_b", 0),
            node.integer("pad_r", 0)};
  }
  if (node.has("pad") || pads.empty()) pads = Dims(2 * axes, node.integer("pad", 0));
  require(pads.size() == 2 * axes, "it has {} pads for {} spatial axes", pads.size(), axes);
  return pads;
}

Expr convolution(BlobNode& node, Expr x, Expr filter, Expr bias) {
  if (legacy_pad(node) == LegacyPad::caffe_pooling) unsupported("it is padded like a pool");
  const Conv op{spatial_windows(node), node.integer("group", 1), has_channels_last(node),
                filter_layout(node)};
  return node.emit(op, {x, filter, bias});
}

Expr transposed_convolution(BlobNode& node, Expr x, Expr filter, Expr bias) {
  node.ignore({"no_bias"});
  Windows windows = spatial_windows(node);
  for (Window& window : windows) window.padding = Padding::given;  // SAME pads nothing here
  const ConvTranspose op{.windows = windows,
                         .output_padding = per_spatial_axis(node, "adj", windows.size(), 0),
                         .groups = node.integer("group", 1),
                         .channels_last = has_channels_last(node),
                         .filter = filter_layout(node)};
  return node.emit(op, {x, filter, bias});
}

Expr fully_connected(BlobNode& node, Expr x, Expr weights, Expr bias) {
  if (node.flag("float16_compute", false)) unsupported("it computes in float16");
  const Expr rows = flattened_from(x, node.integer("axis", 1));
  const Expr matrix = as_matrix(weights, node.integer("axis_w", 1));
  if (bias.rank() != 1) bias = reshape(bias, {-1.0});
  return node.step().op == "FCTransposed" ? matmul(rows, matrix, bias)
                                          : dense_rows(rows, matrix, bias);
}

Windows pool_windows(BlobNode& node) {
  Windows windows = spatial_windows(node);
  const Dims axes = spatial_axes(node);
  const bool is_global = node.flag("global_pooling", false);
  for (size_t i = 0; i < axes.size(); ++i) {
    Window& window = windows[i];
    if (is_global) window = {node.input(0).known_dim(axes[i])};
    require(window.size > 0, "it needs a kernel, or global_pooling");
    if (legacy_pad(node) != LegacyPad::caffe_pooling) continue;
    window.after = window.before;
    window = rounded_up(window, window.before > 0);
  }
  windows.insert(has_channels_last(node) ? windows.end() : windows.begin(), Window());
  windows.insert(windows.begin(), Window());
  return windows;
}

Dim cells_in(const Windows& windows) {
  Dim cells = 1;
  for (const Window& window : windows) cells = multiply_dims(cells, window.size);
  return cells;
}

void add_linear_rules(Rules& rules) {
  const auto conv = [](BlobNode& node) {
    return convolution(node, node.input(0), node.input(1), node.optional_input(2));
  };
  for (const std::string rank : {"", "1D", "2D", "3D"}) {
    rules.add("Conv" + rank, conv);
    rules.add("MaxPool" + rank, [](BlobNode& node) { return pool(node, Pooling::max); });
    rules.add("AveragePool" + rank, [](BlobNode& node) { return pool(node, Pooling::average); });
  }
  rules.add("ConvRelu", [conv](BlobNode& node) { return unary(Function::relu, conv(node)); });
  rules.add("ConvTranspose", [](BlobNode& node) {
    return transposed_convolution(node, node.input(0), node.input(1), node.optional_input(2));
  });
  for (const char* op : {"FC", "FCTransposed"}) {
    rules.add(op, [](BlobNode& node) {
      return fully_connected(node, node.input(0), node.input(1), node.input(2));
    });
  }
  rules.add("BatchMatMul", batch_matrix_product);
  rules.add("DotProduct", dot_product);
  rules.add("MatMul", matrix_product);
}

}  // namespace assay::caffe2
