// Sampling at points and in boxes, and the choice among boxes.
#include <cmath>

#include "kernels/sampling/nms.h"
#include "kernels/sampling/roi_pool.h"
#include "kernels/sampling/sample.h"
#include "loader/onnx/rules/common.h"
#include "lower/linear.h"
#include "lower/sampling.h"

namespace assay::onnx {
namespace {

Expr grid_sample(OnnxNode& node) {
  const Sample op{{node.choice<Interpolation>("mode", {{"linear", Interpolation::linear},
                                                       {"bilinear", Interpolation::linear},
                                                       {"nearest", Interpolation::nearest},
                                                       {"cubic", Interpolation::cubic},
                                                       {"bicubic", Interpolation::cubic}})},
                  node.flag("align_corners", false) ? GridUnits::centres : GridUnits::edges,
                  node.choice<Outside>("padding_mode", {{"zeros", Outside::zeros},
                                                        {"border", Outside::border},
                                                        {"reflection", Outside::reflection}})};
  const Expr x = node.input(0);
  return interpolated_as(node.builder().emit(op, {x, node.input(1)}), x.dtype());
}

/// Integers as floats of the type of `x`, unrounded.
Expr counted_like(Expr x, Expr count) {
  return x.builder().declare(convert(count, DType::f64), x.dtype());
}

Expr affine_grid(OnnxNode& node) {
  const Expr theta = node.input(0);
  const Expr size = node.input(1);
  const bool align_corners = node.flag("align_corners", false);
  const Dim axes = size.known_dim(0) - 2;
  require((axes == 2 || axes == 3) && may_equal(theta.shape(), {kUnknown, axes, axes + 1}),
          "{} does not transform a grid of {} axes", theta.type(), axes);
  const auto column = [&](int64_t k) {
    return unsqueeze(pick(theta, 2, k), axis_range(1, static_cast<int>(axes) + 1));
  };
  Expr grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Expr count = pick(size, 0, axis + 2);
    const Expr cells = counted_like(theta, count);
    const Expr step = 2.0 / max(align_corners ? cells - 1.0 : cells, 1.0);
    const Expr index = counted_like(theta, iota(count));
    // One cell cannot lie in both corners, and runtimes differ. The integer 0 / 0 puts it in the
    // middle, as PyTorch does, and marks that as undefined.
    const Expr place =
        align_corners
            ? multiply_add(index, step, -counted_like(theta, (count - 1.0) / (count - 1.0)))
            : multiply_add(index + 0.5, step, -1.0);
    grid = multiply_add(along_axis(place, axis, static_cast<int>(axes) + 1),
                        column(axes - 1 - axis), grid);
  }
  return grid;
}

/// The undeformed place on one spatial axis of every tap of every window: [taps, results...].
Expr window_places(Expr offsets, const Windows& windows, int axis) {
  const int axes = static_cast<int>(windows.size());
  const Window& window = windows[axis];
  Dims kernel;
  for (const Window& one : windows) kernel.push_back(one.size);
  const auto number = [](Dim value) { return static_cast<double>(value); };
  const Expr taps = iota(integers(offsets.builder(), {product(kernel)}));
  const Expr cells = taps / number(product(kernel, axis + 1)) % number(window.size);
  const Expr starts = iota(size_of(offsets, axis + 2)) * number(window.stride);
  return counted_like(offsets, along_axis(cells * number(window.dilation), 0, axes + 1) +
                                   along_axis(starts - number(window.before), axis + 1, axes + 1));
}

Expr deform_conv(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr filter = node.input(1);
  const Expr offsets = node.input(2);
  const int axes = x.rank() - 2;
  require(axes > 0 && filter.rank() == x.rank() && offsets.rank() == x.rank(),
          "{}, {} and {} must have one rank, of 3 or more", x.type(), filter.type(),
          offsets.type());
  Dims result{better_known(x.dim(0), offsets.dim(0)), filter.dim(0)};
  result.insert(result.end(), offsets.shape().dims().begin() + 2, offsets.shape().dims().end());
  node.promise(0, {x.dtype(), result});
  Dims kernel;
  for (int axis = 0; axis < axes; ++axis) kernel.push_back(filter.known_dim(axis + 2));
  require(node.integers("kernel_shape", kernel) == kernel, "kernel_shape is not that of {}",
          filter.type());
  const Windows windows = read_windows(node, kernel);
  for (int axis = 0; axis < axes; ++axis) {
    require(may_equal(windows[axis].count(x.dim(axis + 2)), offsets.dim(axis + 2)),
            "the offsets {} do not fit the windows on {}", offsets.type(), x.type());
  }
  const Dim channels = x.known_dim(1);
  const Dim groups = node.integer("group", 1);
  const Dim fields = node.integer("offset_group", 1);
  require(groups > 0 && fields > 0 && channels % fields == 0 &&
              channels == multiply_dims(filter.known_dim(1), groups),
          "cannot split {} and {} into {} groups and {} offset groups", x.type(), filter.type(),
          groups, fields);
  const auto number = [](Dim value) { return static_cast<double>(value); };
  const double taps = number(product(kernel));

  // Each offset group is an image of its own: [batch·fields, taps, axes, results...].
  const Expr moves = merge_axes(split_axis(offsets, 1, {number(fields), taps, number(axes)}), 0, 2);
  Exprs coordinates;
  for (int axis = axes - 1; axis >= 0; --axis) {
    coordinates.push_back(
        unsqueeze(pick(moves, 2, axis) + window_places(offsets, windows, axis), {-1}));
  }
  const Expr images =
      merge_axes(split_axis(x, 1, {number(fields), number(channels / fields)}), 0, 2);
  Expr samples =
      node.builder().emit(Sample{{Interpolation::linear}}, {images, concat(coordinates, -1)});
  if (node.has_input(4)) {
    samples = samples * merge_axes(split_axis(node.input(4), 1, {number(fields), 1.0, taps}), 0, 2);
  }
  const Expr batch = size_of(x, 0);
  const Expr columns = reshape(samples, {batch, number(groups), number(channels / groups) * taps,
                                         size_of(merge_axes(offsets, 2, axes + 2), 2)});
  const auto by_group = [&](Expr matrix) {
    return split_axis(matrix, 0, {number(groups), size_of(filter, 0) / number(groups)});
  };
  const Expr y = matmul(by_group(merge_axes(filter, 1, axes + 2)), columns,
                        node.has_input(3) ? by_group(unsqueeze(node.input(3), {1})) : Expr());
  return reshape(y, {batch, size_of(filter, 0), slice(shape_of(offsets), 0, 2.0, kToTheEnd)});
}

Expr roi_align(OnnxNode& node) {
  const RoiPool op{node.choice<RoiMethod>(
                       "mode", {{"avg", RoiMethod::average}, {"max", RoiMethod::largest_share}}),
                   node.integer("output_height", 1),
                   node.integer("output_width", 1),
                   node.real("spatial_scale", 1.0),
                   node.integer("sampling_ratio", 0),
                   node.opset() >= 16 &&
                       node.choice<bool>("coordinate_transformation_mode",
                                         {{"half_pixel", true}, {"output_half_pixel", false}})};
  return node.builder().emit(op, {node.input(0), node.input(1), node.input(2)});
}

Expr max_roi_pool(OnnxNode& node) {
  const Dims bins = node.integers("pooled_shape");
  require(bins.size() == 2, "pooled_shape must have 2 values, not {}", bins.size());
  const RoiPool op{RoiMethod::largest_cell, bins[0], bins[1], node.real("spatial_scale", 1.0)};
  return pool_numbered_boxes(op, node.input(0), node.input(1));
}

Expr non_max_suppression(OnnxNode& node) {
  const auto number = [&](int input, double otherwise) {
    return node.has_input(input) ? node.input(input)
                                 : node.builder().constant(Tensor::scalar(DType::f32, otherwise));
  };
  const Nms op{node.flag("center_point_box", false) ? BoxForm::centre_and_size
                                                    : BoxForm::any_corners};
  return node.builder().emit(
      op, {node.input(0), node.input(1), number(2, 0), number(3, 0), number(4, -HUGE_VAL)});
}

}  // namespace

void add_sampling_rules(Rules& rules) {
  rules.add("AffineGrid", affine_grid);
  rules.add("DeformConv", deform_conv);
  rules.add("GridSample", grid_sample);
  rules.add("MaxRoiPool", max_roi_pool);
  rules.add("NonMaxSuppression", non_max_suppression);
  rules.add("RoiAlign", roi_align);
}

}  // namespace assay::onnx
