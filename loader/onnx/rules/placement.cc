// Operators that put values back into an image of a given size.
#include "loader/onnx/rules/common.h"
#include "lower/indexing.h"

namespace assay::onnx {
namespace {

/// Checks the windows' fields, and keeps arithmetic on them far from overflow.
Windows checked_windows(OnnxNode& node, const Dims& sizes) {
  Windows windows = read_windows(node, sizes);
  for (const Window& window : windows) window.count(kUnknown);
  return windows;
}

Expr number(OnnxNode& node, int64_t value) { return integers(node.builder(), {value}); }

/// MaxPool's `indices`, read as positions in a tensor of shape `from`.
struct Unravelled {
  Expr positions;  // of the same coordinates in a tensor of shape `to`
  Expr fit;        // one bool: each lies in the window that it stands for
};

Unravelled unravelled(Expr indices, const Windows& windows, Expr from, Expr to) {
  Expr rest = indices;
  Expr positions = literal_like(indices, 0);
  Expr stride = literal_like(indices, 1);
  Expr fit = indices >= 0.0;
  for (int axis = indices.rank() - 1; axis >= 2; --axis) {
    const Window& window = windows[axis - 2];
    const Expr size = max(pick(from, 0, axis), 1.0);
    const Expr coordinate = rest % size;
    const Expr tap = coordinate + static_cast<double>(window.before) -
                     positions_along(indices, axis) * static_cast<double>(window.stride);
    fit = fit & (tap >= 0.0) & (tap < static_cast<double>(window.size));
    positions = positions + coordinate * stride;
    stride = stride * pick(to, 0, axis);
    rest = rest / size;
  }
  return {positions + rest * stride, reduce(Reduction::min, fit, axis_range(0, indices.rank()))};
}

// The indices count positions in the tensor that was pooled. With an output shape, runtimes take
// that to be the pooled tensor's. ONNX's own example has them count in the shape that the windows
// imply, and pads the result. Indices that fit their windows only in that shape are read that way.
Expr max_unpool(OnnxNode& node) {
  const Expr x = node.input(0);
  const Windows windows = checked_windows(node, node.integers("kernel_shape"));
  node.promise(0, {x.dtype(), Shape::of_rank(static_cast<int>(windows.size()) + 2)});
  Expr indices = node.input(1);
  require(x.rank() == std::ssize(windows) + 2 && indices.rank() == x.rank() &&
              may_equal(indices.shape(), x.shape()),
          "cannot unpool {} over {} axes with the indices {}", x.type(), windows.size(),
          indices.type());
  std::vector<Operand> implied{size_of(x, 0), size_of(x, 1)};
  for (const Window& window : windows) {
    const Expr last = size_of(x, std::ssize(implied)) - 1;
    implied.emplace_back(last * number(node, window.stride) +
                         number(node, window.size - window.before - window.after));
  }
  Expr shape = sizes(node.builder(), implied);
  if (node.has_input(2)) {
    const Expr given = reshape(node.input(2), {static_cast<double>(x.rank())});
    const Unravelled in_implied = unravelled(indices, windows, shape, given);
    const Expr fit_given = unravelled(indices, windows, given, given).fit;
    indices = select(in_implied.fit & logical_not(fit_given), in_implied.positions, indices);
    // The batch and the channels cannot change, and this reshape fails if they do.
    indices = reshape(indices, {slice(given, 0, 0.0, 2.0), slice(shape_of(x), 0, 2.0, kToTheEnd)});
    shape = given;
  }
  const Expr flat = scatter_along(reshape(zeros_like(x, shape), {-1.0}), reshape(indices, {-1.0}),
                                  reshape(x, {-1.0}), 0);
  return reshape(flat, {shape});
}

Expr col2im(OnnxNode& node) {
  Builder& builder = node.builder();
  const Expr x = node.input(0);
  const Expr image = node.input(1);
  const Expr block = node.input(2);
  const Dim count = image.known_dim(0);
  require(count < kMaxRank && image.rank() == 1 && may_equal(block.shape(), image.shape()),
          "{} and {} are not the sizes of an image and a block", image.type(), block.type());
  node.promise(0, {x.dtype(), Shape::of_rank(static_cast<int>(count) + 2)});
  require(x.rank() == 3, "{} is not a batch of columns", x.type());

  // The position in the padded image of each tap of each block: [taps, blocks].
  Expr taps = integers(builder, {0});
  Expr corners = taps;
  std::vector<Operand> padded;
  const Windows windows = checked_windows(node, Dims(count, 1));
  for (const Window& window : windows) {
    const Expr width = pick(block, 0, std::ssize(padded));
    const Expr size =
        pick(image, 0, std::ssize(padded)) + number(node, window.before + window.after);
    const Expr dilation = number(node, window.dilation);
    const Expr stride = number(node, window.stride);
    const Expr steps = binary(Operation::floor_divide, size - (width - 1) * dilation - 1, stride);
    taps = merge_axes(unsqueeze(taps, {1}) * size + iota(width) * dilation, 0, 2);
    corners = merge_axes(unsqueeze(corners, {1}) * size + iota(steps + 1) * stride, 0, 2);
    padded.emplace_back(size);
  }
  const Expr positions = unsqueeze(unsqueeze(taps, {1}) + corners, {2});

  const Expr batch = size_of(x, 0);
  const Expr channels = size_of(x, 1) / size_of(taps, 0);
  const Expr columns = transpose(split_axis(x, 1, {channels, size_of(taps, 0)}), {2, 3, 0, 1});
  const Expr cells = reduce(Reduction::product, sizes(builder, padded), {0});
  const Expr sums = scatter_nd(zeros_like(x, sizes(builder, {cells, batch, channels})), positions,
                               columns, Reduction::sum);
  Expr y = split_axis(move_axis(sums, 0, 2), 2, padded);
  for (int64_t i = 0; i < count; ++i) {
    const Expr first = number(node, windows[i].before);
    y = slice(y, i + 2, first, first + pick(image, 0, i));
  }
  return reshape(y, {batch, channels, reshape(image, {static_cast<double>(count)})});
}

Expr center_crop_pad(OnnxNode& node) {
  Builder& builder = node.builder();
  const Expr x = node.input(0);
  const Dims axes = normalize_axes(node.integers("axes", axis_range(0, x.rank())), x.rank());
  const Expr wanted =
      reshape(convert(node.input(1), DType::i64), {static_cast<double>(axes.size())});
  const Expr listed = integers(builder, axes);
  const Expr growth = wanted - gather(shape_of(x), listed);
  const Expr before = growth / 2;  // truncated, so an odd cell comes or goes at the end
  const Expr y = builder.emit(
      Pad{axes}, {x, zeros_like(x, integers(builder, {})), concat({before, growth - before}, 0)});
  // The wanted sizes are known even where those of x are not.
  return reshape(y, {scatter_along(shape_of(x), listed, wanted, 0)});
}

}  // namespace

void add_placement_rules(Rules& rules) {
  rules.add("CenterCropPad", center_crop_pad);
  rules.add("Col2Im", col2im);
  rules.add("MaxUnpool", max_unpool);
}

}  // namespace assay::onnx
