#include "lower/indexing.h"

#include "kernels/indexing/gather.h"
#include "kernels/indexing/gather_elements.h"
#include "kernels/indexing/search.h"

namespace assay {

Expr gather_along(Expr x, Expr indices, int64_t axis) {
  return x.builder().emit(GatherAlong{axis}, {x, indices});
}

Expr gather_nd(Expr x, Expr indices, int batch_axes) {
  return x.builder().emit(GatherNd{batch_axes}, {x, indices});
}

Expr scatter_along(Expr x, Expr indices, Expr updates, int64_t axis, Combine combine) {
  return x.builder().emit(ScatterAlong{combine, axis}, {x, updates, indices});
}

Expr scatter_nd(Expr x, Expr indices, Expr updates, Combine combine, int batch_axes) {
  return x.builder().emit(ScatterNd{combine, batch_axes}, {x, updates, indices});
}

Exprs top_k(Expr x, Expr k, TopK options) {
  Exprs results;
  for (const bool gives_positions : {false, true}) {
    options.gives_positions = gives_positions;
    results.push_back(x.builder().emit(options, {x, k}));
  }
  return results;
}

Expr arg_reduce(Expr x, const ArgReduce& options, bool keep_axis) {
  const Expr positions = x.builder().emit(options, {x});
  return keep_axis ? positions : squeeze(positions, {options.axis});
}

Expr cumulative(Expr x, const Cumulative& options) { return x.builder().emit(options, {x}); }

Expr non_zero(Expr x) { return x.builder().emit(NonZero{}, {x}); }

Expr compress(Expr x, Expr condition, int64_t axis) {
  require(may_equal(condition.shape(), Shape::of_rank(1)), "the condition {} is not a vector",
          condition.type());
  return gather(x, squeeze(non_zero(condition), {0}), axis);
}

Exprs unique(Expr x, int64_t axis, bool sorted) {
  Exprs results = x.builder().emit_all(make_op(Unique{sorted}), {move_axis(x, axis, 0)});
  results.insert(results.begin(), gather(x, results[0], axis));
  return results;
}

Expr positions_along(Expr x, int64_t axis) {
  const int64_t from_the_end = axis < 0 ? axis : axis - x.rank();
  if (x.shape().has_rank()) normalize_axis(axis, x.rank());
  return along_axis(iota(size_of(x, axis)), 0, static_cast<int>(-from_the_end));
}

Expr one_hot(Expr indices, Expr depth, int64_t axis) {
  const Expr count = sizes(depth.builder(), {depth});
  // The broadcast refuses a negative depth, which would otherwise count as 0.
  const Expr classes = along_axis(broadcast(iota(count), count), axis, indices.rank() + 1);
  return equal(unsqueeze(convert(indices, DType::i64), {axis}), classes);
}

Expr triangle(Expr x, const Operand& diagonal, bool upper) {
  const Expr offset = clamp(reshape(sizes(x.builder(), {diagonal}), {}), -kToTheEnd, kToTheEnd);
  const Expr edge = positions_along(x, -2) + offset;
  const Expr columns = positions_along(x, -1);
  return select(upper ? columns >= edge : columns <= edge, x,
                zeros_like(x, integers(x.builder(), {})));
}

Expr reverse_sequences(Expr x, Expr lengths, int64_t batch_axis, int64_t time_axis) {
  const Dims axes = normalize_axes({batch_axis, time_axis}, x.rank());
  const Expr length = along_axis(convert(lengths, DType::i64), 0, 2);
  const Expr step = iota(size_of(x, time_axis));
  const Expr source = select(step < length, length - 1 - step, step);
  const Gather by_batch{.axis = axes[1] < axes[0] ? axes[1] + 1 : axes[1], .batch_axes = 1};
  return move_axis(x.builder().emit(by_batch, {move_axis(x, axes[0], 0), source}), 0, axes[0]);
}

Expr zeros_like(Expr x, Expr shape) {
  return broadcast(x.builder().constant(Tensor::zeros(x.dtype(), {})), shape);
}

}  // namespace assay
