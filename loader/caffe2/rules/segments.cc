// Operators on runs of rows, which a vector of lengths marks out.
#include "lower/segments.h"

#include "loader/caffe2/rules.h"
#include "lower/indexing.h"
#include "lower/pieces.h"

namespace assay::caffe2 {
namespace {

struct Runs {
  explicit Runs(Expr given) : lengths(convert(given, DType::i64)) {
    require(is_integer(given.dtype()) && given.rank() == 1, "{} are not lengths", given.type());
    starts = cumulative(lengths, {.exclusive = true});
  }

  /// The run of each row: the number of runs that end at or before it.
  Expr owners() const {
    const Expr total = reduce(Reduction::sum, lengths, {0}, true);
    const Expr ones = broadcast(literal_like(lengths, 1), shape_of(lengths));
    const Expr endings = reduce_segments(Reduction::sum, ones, starts + lengths, total + 1.0);
    return slice(cumulative(endings, {}), 0, 0.0, total);
  }
  /// Counts along each run, from its own element of `firsts`.
  Expr counted_from(const Operand& firsts) const {
    const Expr runs = owners();
    return iota(size_of(runs, 0)) + gather(firsts - starts, runs);
  }
  Expr sums(Expr rows) const {
    return reduce_segments(Reduction::sum, rows, owners(), size_of(lengths, 0));
  }
  /// An empty run gives 0.
  Expr means(Expr rows) const {
    return sums(rows) / along_axis(convert(max(lengths, 1.0), rows.dtype()), 0, rows.rank());
  }

  Expr lengths;
  Expr starts;
};

/// The ranges are [examples, ranges, 2]: a start and a length. Gives their elements in one vector,
/// and how many each example has.
Exprs gather_ranges(BlobNode& node) {
  const Expr ranges = node.input(1);
  require(may_equal(ranges.shape(), {kUnknown, kUnknown, 2}), "{} are not ranges", ranges.type());
  const Expr lengths = pick(ranges, 2, 1);
  const Expr starts = convert(merge_axes(pick(ranges, 2, 0), 0, 2), DType::i64);
  return {gather(node.input(0), Runs(merge_axes(lengths, 0, 2)).counted_from(starts)),
          convert(reduce(Reduction::sum, lengths, {1}), DType::i32)};
}

}  // namespace

void add_segment_rules(Rules& rules) {
  rules.add("GatherRanges", gather_ranges);
  rules.add("LengthsMean", [](BlobNode& node) { return Runs(node.input(1)).means(node.input(0)); });
  rules.add("LengthsRangeFill", [](BlobNode& node) {
    return convert(Runs(node.input(0)).counted_from(0.0), DType::i32);
  });
  rules.add("LengthsSum", [](BlobNode& node) { return Runs(node.input(1)).sums(node.input(0)); });
  rules.add("LengthsToRanges", [](BlobNode& node) {
    const Runs runs(node.input(0));
    return convert(stack({runs.starts, runs.lengths}, 1), DType::i32);
  });
  rules.add("LengthsToSegmentIds",
            [](BlobNode& node) { return convert(Runs(node.input(0)).owners(), DType::i32); });
  rules.add("SparseLengthsMean", [](BlobNode& node) {
    return Runs(node.input(2)).means(gather(node.input(0), node.input(1)));
  });
  rules.add("SparseLengthsSum", [](BlobNode& node) {
    return Runs(node.input(2)).sums(gather(node.input(0), node.input(1)));
  });
  rules.add("SparseLengthsWeightedSum", [](BlobNode& node) {
    const Expr rows = gather(node.input(0), node.input(2));
    return Runs(node.input(3)).sums(rows * along_axis(node.input(1), 0, rows.rank()));
  });
}

}  // namespace assay::caffe2
