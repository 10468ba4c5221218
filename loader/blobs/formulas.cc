#include "loader/blobs/formulas.h"

#include "kernels/sampling/resample.h"
#include "lower/linear.h"
#include "lower/pieces.h"

namespace assay::blobs {

Window rounded_up(Window window, bool is_padded) {
  const bool may_be_empty = !is_padded && window.size < window.stride;
  window.ceil_mode = !may_be_empty;
  if (may_be_empty) window.after = window.stride - 1;
  return window;
}

Expr aligned_with(Expr x, int64_t axis, Expr b) {
  if (b.rank() == 0) return b;
  const int room = x.rank() - normalize_axis(axis, x.rank());
  require(b.rank() <= room, "{} does not fit {} from axis {}", b.type(), x.type(), axis);
  return unsqueeze(b, axis_range(b.rank(), room));
}

Dims axes_from(Expr x, int64_t first) {
  return axis_range(normalize_axis(first, x.rank()), x.rank());
}

Expr flattened_from(Expr x, int64_t first) {
  return merge_axes(x, normalize_axis(first, x.rank()), x.rank());
}

Expr dense_rows(Expr x, Expr weights, Expr bias) {
  if (x.rank() > 1) return dense(x, weights, bias);
  return squeeze(dense(unsqueeze(x, {0}), weights, bias), {0});
}

Expr fold(const BlobNode& node, Operation operation) {
  Expr result = node.input(0);
  for (int i = 1; i < node.input_count(); ++i) result = binary(operation, result, node.input(i));
  return result;
}

Expr repeat_along(Expr x, int64_t axis, int64_t times) {
  Dims repeats(x.rank(), 1);
  repeats[normalize_axis(axis, x.rank())] = times;
  return tile(x, integers(x.builder(), repeats));
}

Expr shuffle_channels(Expr x, int64_t axis, int64_t groups) {
  require(groups > 0, "there are {} groups", groups);
  const int first = normalize_axis(axis, x.rank());
  const Expr grouped = split_axis(x, first, {number(groups), size_of(x, first) / number(groups)});
  return merge_axes(move_axis(grouped, first, first + 1), first, first + 2);
}

Expr enlarge(const BlobNode& node, Expr x, const Dims& axes, const std::vector<double>& scales) {
  const Resample op{axes, {Interpolation::nearest}, Coordinates::asymmetric, Nearest::floor};
  return node.emit(op, {x, node.floats(scales)});
}

Dim image_count(Expr batch) {
  constexpr Dim kMost = 1024;
  const Dim count = batch.known_dim(0);
  if (count < 1 || count > kMost) unsupported("it takes 1 to {} images, not {}", kMost, count);
  return count;
}

}  // namespace assay::blobs
