// Operators that choose, place or rank elements by indices or by their values.
#include "lower/indexing.h"

#include <cmath>

#include "kernels/host/lookup.h"
#include "kernels/indexing/gather.h"
#include "loader/graphdef/rules.h"
#include "lower/placement.h"
#include "lower/segments.h"

namespace assay::graphdef {
namespace {

/// On a processor, an index out of range is an error unless this says otherwise.
void require_checked_indices(TfNode& node) {
  node.ignore({"validate_indices"});
  node.choice<int>("bad_indices_policy", {{"", 0}, {"DEFAULT", 0}, {"ERROR", 0}});
}

Expr gather_rule(TfNode& node) {
  require_checked_indices(node);
  const Expr indices = node.input(1);
  const int64_t listed = node.integer("batch_dims", 0);
  const int64_t batch_axes = listed < 0 ? listed + indices.rank() : listed;
  require(batch_axes >= 0 && batch_axes < kMaxRank, "batch_dims cannot be {}", listed);
  const int64_t axis = node.input_count() > 2 ? node.constant_integer(2) : 0;
  return node.builder().emit(Gather{axis, static_cast<int>(batch_axes)}, {node.input(0), indices});
}

TfRule scattering(Combine combine, bool negates = false) {
  return [=](TfNode& node) {
    require_checked_indices(node);
    return scatter_nd(node.input(0), node.input(1), negates ? -node.input(2) : node.input(2),
                      combine);
  };
}

Expr one_hot_rule(TfNode& node) {
  return select(one_hot(node.input(0), node.input(1), node.integer("axis", -1)),
                reshape(node.input(2), {}), reshape(node.input(3), {}));
}

Exprs top_k_rule(TfNode& node) {
  const Expr k = node.input_count() > 1 ? sizes(node.builder(), {node.input(1)})
                                        : integers(node.builder(), {node.integer("k")});
  return top_k(node.keeping_rank(), k, {.any_order = !node.flag("sorted", true)});
}

/// Classes that tie with the last of the k are all among them.
Expr in_top_k(TfNode& node) {
  const Expr scores = node.input(0);
  const Expr own = gather_along(scores, reshape(node.input(1), {-1, 1}), 1);
  const Expr better = reduce(Reduction::sum, convert(scores > own, DType::i64), {1});
  const Expr k = node.input_count() > 2 ? convert(node.input(2), DType::i64)
                                        : integers(node.builder(), {node.integer("k")});
  return (better < k) & reduce(Reduction::min, abs(scores) < HUGE_VAL, {1});
}

TfRule arg_extreme(bool largest) {
  return [largest](TfNode& node) {
    const Expr x = node.input(0);
    if (x.rank() > 0) node.promise(0, Shape::of_rank(x.rank() - 1));
    return arg_reduce(x, {node.constant_integer(1), largest});
  };
}

Exprs unique_rule(TfNode& node) {
  const Exprs found = unique(node.input(0), 0, false);
  return {found[0], found[2], found[3]};
}

/// The elements of the first vector that the second lacks, and their positions.
Exprs list_diff(TfNode& node) {
  const Expr found = node.builder().emit(Lookup{}, node.inputs());
  const Expr kept = squeeze(non_zero(equal(found, size_of(node.input(1), 0))), {0});
  return {gather(node.input(0), kept), kept};
}

/// How many elements of each sorted row lie below each value, or not above it.
TfRule searching_sorted(Relation relation) {
  return [relation](TfNode& node) {
    const Expr before =
        compare(relation, unsqueeze(node.input(0), {1}), unsqueeze(node.input(1), {2}));
    return reduce(Reduction::sum, convert(before, DType::i64), {2});
  };
}

Exprs dynamic_partition(TfNode& node) {
  node.ignore({"num_partitions"});
  const Expr rows = merge_axes(node.input(0), 0, node.input(1).rank());
  const Expr partitions = reshape(node.input(1), {-1});
  Exprs parts;
  for (int i = 0; i < node.output_count(); ++i) {
    parts.push_back(compress(rows, equal(partitions, i), 0));
  }
  return parts;
}

Expr dynamic_stitch(TfNode& node) {
  const int count = node.input_count() / 2;
  Exprs positions;
  Exprs rows;
  for (int i = 0; i < count; ++i) {
    positions.push_back(reshape(node.input(i), {-1}));
    rows.push_back(merge_axes(node.input(count + i), 0, node.input(i).rank()));
  }
  const Expr all_positions = concat(positions, 0);
  const Expr all_rows = concat(rows, 0);
  // Of several rows for one position, the last stays.
  const Expr source = reduce_segments(Reduction::max, iota(size_of(all_rows, 0)), all_positions,
                                      segment_count(all_positions));
  return gather(pad(all_rows, 0, 0.0, 1.0), max(source, -1.0));
}

Expr band_part(TfNode& node) {
  const auto reach = [&](int input) {
    const Expr given = convert(node.input(input), DType::i64);
    return select(given < 0.0, kToTheEnd, given);
  };
  return triangle(triangle(node.input(0), -reach(1), true), reach(2), false);
}

/// The later versions can name other diagonals.
void require_main_diagonal(TfNode& node, int input) {
  node.ignore({"align"});
  if (node.input_count() > input && node.constant_integers(input) != Dims{0}) {
    unsupported("only the main diagonal is supported");
  }
}

Expr matrix_diag(TfNode& node) {
  require_main_diagonal(node, 1);
  const Expr square = diagonal_matrices(node.input(0));
  if (node.input_count() == 1) return square;
  if (node.constant_integer(2) != -1 || node.constant_integer(3) != -1) {
    unsupported("only square matrices are supported");
  }
  return with_diagonal(broadcast(node.input(4), shape_of(square)), node.input(0));
}

Expr matrix_diag_part(TfNode& node) {
  require_main_diagonal(node, 1);
  const Expr x = node.input(0);
  const Expr steps = iota(min(size_of(x, -2), size_of(x, -1))) * (size_of(x, -1) + 1.0);
  return gather(merge_axes(x, x.rank() - 2, x.rank()), steps, -1);
}

void add_matrix_rules(Rules& rules) {
  rules.add("MatrixBandPart", band_part);
  rules.add("MatrixDiag MatrixDiagV2 MatrixDiagV3", matrix_diag);
  rules.add("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", matrix_diag_part);
  rules.add("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", [](TfNode& node) {
    require_main_diagonal(node, 2);
    return with_diagonal(node.input(0), node.input(1));
  });
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  add_matrix_rules(rules);
  rules.add("ArgMax", arg_extreme(true));
  rules.add("ArgMin", arg_extreme(false));
  rules.add("Bucketize",
            [](TfNode& node) { return bucketize(node.input(0), node.reals("boundaries")); });
  rules.add("DynamicPartition", dynamic_partition);
  rules.add("DynamicStitch ParallelDynamicStitch", dynamic_stitch);
  rules.add("Gather GatherV2", gather_rule);
  rules.add("GatherNd", [](TfNode& node) {
    require_checked_indices(node);
    return gather_nd(node.input(0), node.input(1));
  });
  rules.add("InTopK InTopKV2", in_top_k);
  rules.add("InvertPermutation", [](TfNode& node) {
    const Expr order = node.input(0);
    return scatter_along(order, order, convert(iota(size_of(order, 0)), order.dtype()), 0);
  });
  rules.add("ListDiff", list_diff);
  rules.add("LowerBound", searching_sorted(Relation::less));
  rules.add("UpperBound", searching_sorted(Relation::less_equal));
  rules.add("OneHot", one_hot_rule);
  rules.add("ScatterNd", [](TfNode& node) {
    require_checked_indices(node);
    return scatter_sums(node.input(0), node.input(1), node.input(2));
  });
  rules.add("SparseToDense", [](TfNode& node) {
    require_checked_indices(node);
    return sparse_to_dense(node.input(0), node.input(1), node.input(2), node.input(3));
  });
  rules.add("TensorScatterUpdate", scattering({}));
  rules.add("TensorScatterAdd", scattering(Reduction::sum));
  rules.add("TensorScatterSub", scattering(Reduction::sum, true));
  rules.add("TensorScatterMax", scattering(Reduction::max));
  rules.add("TensorScatterMin", scattering(Reduction::min));
  rules.add("TopK TopKV2", top_k_rule);
  rules.add("Unique UniqueWithCounts", unique_rule);
  rules.add("Where", [](TfNode& node) { return transpose(non_zero(node.input(0)), {1, 0}); });
}

}  // namespace assay::graphdef
