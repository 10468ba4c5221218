#include "lower/layout.h"

#include <bit>

#include "kernels/movement/movement.h"

namespace assay {
namespace {

/// The product of the block sizes, which must fit the axes of `x` after the batch.
double cells_in_block(Expr x, const Dims& blocks) {
  require(std::ssize(blocks) < x.rank(), "{} has no {} axes to cut up", x.type(), blocks.size());
  for (const Dim block : blocks) require(block > 0, "a block cannot have the size {}", block);
  return static_cast<double>(product(blocks));
}

double image_block(Expr x, int64_t block) {
  require(x.rank() == 4 && block > 0, "{} is no image with blocks of {}", x.type(), block);
  return static_cast<double>(block);
}

}  // namespace

Expr strided_slice(Expr x, Expr begins, Expr ends, const Dims& steps, const SliceMasks& masks) {
  const auto count = static_cast<int>(steps.size());
  require(
      count < kMaxRank && may_equal(begins.shape(), {count}) && may_equal(ends.shape(), {count}),
      "the bounds {} and {} do not suit {} steps", begins.type(), ends.type(), count);
  const uint32_t all = (1U << count) - 1;
  const int ellipses = std::popcount(masks.ellipsis & all);
  const int named = std::popcount(all & ~masks.ellipsis & ~masks.new_axis);
  require(ellipses <= 1 && named <= x.rank(), "cannot slice {} by {} bounds and {} ellipses",
          x.type(), named, ellipses);
  Dims sliced;
  Dims strides;
  Dims dropped;
  Dims added;
  std::vector<Operand> starts;
  std::vector<Operand> stops;
  for (int i = 0, axis = 0; i < count; ++i) {
    const auto is_in = [i](uint32_t mask) { return (mask >> i & 1U) != 0; };
    if (is_in(masks.ellipsis)) {
      axis += x.rank() - named;
      continue;
    }
    if (is_in(masks.new_axis)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
      continue;
    }
    const auto element = [i](Expr bounds) { return convert(pick(bounds, 0, i), DType::i64); };
    const auto number = [&](int64_t value) { return integers(x.builder(), {value}); };
    const bool goes_back = steps[i] < 0 && !is_in(masks.shrink);
    const Expr start = is_in(masks.from_start) ? number(goes_back ? -1 : 0) : element(begins);
    starts.emplace_back(start);
    if (is_in(masks.shrink)) {
      stops.emplace_back(select(equal(start, -1), kToTheEnd, start + 1));
      dropped.push_back(axis);
    } else if (is_in(masks.to_end)) {
      stops.emplace_back(goes_back ? -kToTheEnd : kToTheEnd);
    } else if (masks.ends_are_lengths) {
      const Expr stop = select(start < 0.0, start + size_of(x, axis), start) + element(ends);
      stops.emplace_back(select(stop < 0.0, -kToTheEnd, stop));
    } else {
      stops.emplace_back(element(ends));
    }
    strides.push_back(is_in(masks.shrink) ? 1 : steps[i]);
    sliced.push_back(axis++);
  }
  Builder& builder = x.builder();
  if (!sliced.empty()) {
    x = builder.emit(Slice{sliced}, {x, sizes(builder, starts), sizes(builder, stops),
                                     integers(builder, strides)});
  }
  return unsqueeze(squeeze(x, dropped), added);
}

Expr pad_by_pairs(Expr x, Expr amounts, Expr fill, Border border, int first_axis) {
  const Dim count = first_axis == 0 ? x.rank() : amounts.known_dim(0);
  require(is_integer(amounts.dtype()) && may_equal(amounts.shape(), {count, 2}) &&
              count <= x.rank() - first_axis,
          "cannot pad {} by {}", x.type(), amounts.type());
  if (count == 0) return x;
  const Expr pairs = reshape(amounts, {static_cast<double>(count), 2});
  return x.builder().emit(Pad{axis_range(first_axis, first_axis + static_cast<int>(count)), border},
                          {x, fill, sizes(x.builder(), {pick(pairs, 1, 0), pick(pairs, 1, 1)})});
}

Expr space_to_batch(Expr x, const Dims& blocks, Expr paddings, Expr fill) {
  cells_in_block(x, blocks);
  const auto count = static_cast<int>(blocks.size());
  Expr cells = pad_by_pairs(x, paddings, fill, Border::constant, 1);
  for (int axis = count; axis > 0; --axis) {
    const auto block = static_cast<double>(blocks[axis - 1]);
    cells = split_axis(cells, axis, {size_of(cells, axis) / block, block});
  }
  Dims order;
  for (int i = 1; i <= count; ++i) order.push_back(2L * i);
  order.push_back(0);
  for (int i = 1; i <= count; ++i) order.push_back(2L * i - 1);
  for (int axis = 2 * count + 1; axis < cells.rank(); ++axis) order.push_back(axis);
  return merge_axes(transpose(cells, order), 0, count + 1);
}

Expr batch_to_space(Expr x, const Dims& blocks, Expr crops) {
  const auto count = static_cast<int>(blocks.size());
  const Expr batch = size_of(x, 0) / cells_in_block(x, blocks);
  Expr cells = split_axis(x, 0, {integers(x.builder(), blocks), batch});
  Dims order = {count};
  for (int i = 0; i < count; ++i) order.insert(order.end(), {count + 1 + i, i});
  for (int axis = 2 * count + 1; axis < cells.rank(); ++axis) order.push_back(axis);
  cells = transpose(cells, order);
  for (int axis = 1; axis <= count; ++axis) cells = merge_axes(cells, axis, axis + 2);
  return pad_by_pairs(cells, -crops, literal_like(x, 0), Border::constant, 1);
}

Expr space_to_depth(Expr x, int64_t block) {
  const double side = image_block(x, block);
  const Expr cells = reshape(
      x, {size_of(x, 0), size_of(x, 1) / side, side, size_of(x, 2) / side, side, size_of(x, 3)});
  return merge_axes(transpose(cells, {0, 1, 3, 2, 4, 5}), 3, 6);
}

Expr depth_to_space(Expr x, int64_t block) {
  const double side = image_block(x, block);
  const Expr cells = split_axis(x, 3, {side, side, size_of(x, 3) / (side * side)});
  return merge_axes(merge_axes(transpose(cells, {0, 1, 3, 2, 4, 5}), 3, 5), 1, 3);
}

}  // namespace assay
