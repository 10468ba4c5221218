// Spectra, segments, features of text, random draws, and Circle's fused operators.
#include "ir/random.h"
#include "kernels/host/random.h"
#include "kernels/host/text_features.h"
#include "kernels/linear/dft.h"
#include "loader/tflite/rules.h"
#include "lower/indexing.h"
#include "lower/normalization.h"
#include "lower/segments.h"
#include "lower/signal.h"

namespace assay::tflite {
namespace {

Expr rfft_2d(LiteNode& node) {
  const Expr lengths = convert(node.input(1), DType::i64);
  require(node.input(0).rank() >= 2 && may_equal(lengths.shape(), {2}),
          "cannot transform {} to the lengths {}", node.input(0).type(), node.input(1).type());
  const Expr rows = node.builder().emit(Dft{.axis = -2, .onesided = true},
                                        {unsqueeze(node.input(0), {-1}), pick(lengths, 0, 1)});
  return node.builder().emit(Dft{.axis = -3}, {rows, pick(lengths, 0, 0)});
}

Expr complex_part(const LiteNode& node, int part) {
  require(node.input_info(0).kind == TensorInfo::Kind::complex, "its input is not complex");
  return pick(node.input(0), -1, part);
}

Expr complex_abs(LiteNode& node) {
  return sqrt(squared_magnitude(complex_part(node, 0), complex_part(node, 1)));
}

Expr segment_sum(LiteNode& node) {
  return reduce_segments(Reduction::sum, node.input(0), node.input(1),
                         segment_count(node.input(1)));
}

LiteRule unsorted_segments(Reduction reduction) {
  return [reduction](LiteNode& node) {
    return reduce_segments(reduction, node.input(0), node.input(1), node.input(2));
  };
}

/// The weighted rows of a table, combined over the last axis of a sparse tensor of their numbers.
Expr sparse_embedding(LiteNode& node) {
  enum Combiner : uint8_t { kSum, kMean, kRootOfSquares };
  const int combiner = node.option(embedding_lookup_sparse_options::kCombiner);
  require(combiner >= kSum && combiner <= kRootOfSquares, "there is no combiner {}", combiner);
  const Expr table = node.input(4);
  const Expr weights = along_axis(node.input(3), 0, table.rank());
  const Expr places = slice(node.input(1), 1, 0.0, -1.0);
  const Expr outer_shape = slice(convert(node.input(2), DType::i64), 0, 0.0, -1.0);
  const auto summed = [&](Expr x) {
    const Expr shape = sizes(node.builder(), {outer_shape, slice(shape_of(x), 0, 1.0, kToTheEnd)});
    return scatter_nd(zeros_like(x, shape), places, x, Reduction::sum);
  };
  const Expr sums = summed(gather(table, node.input(0)) * weights);
  if (combiner == kSum) return sums;
  const Expr total = combiner == kMean ? summed(weights) : sqrt(summed(weights * weights));
  const Expr entries = summed(broadcast(literal_like(weights, 1), shape_of(weights)));
  return sums / select(entries > 0.0, total, 1.0);
}

/// Each seed gives one bit: the sign of a weighted sum of hashes, which LiteRT forms in float64.
Expr lsh_projection(LiteNode& node) {
  enum Form : uint8_t { kSparse = 1, kDense = 2 };
  const int form = node.option(lsh_projection_options::kType);
  const Expr seeds = node.input(0);
  require(form == kSparse || form == kDense, "there is no type of projection {}", form);
  require(seeds.rank() == 2 && seeds.known_dim(1) <= 32,
          "the seeds {} are not [hashes, up to 32 bits]", seeds.type());
  Expr terms = convert(node.builder().emit(Fingerprints{}, {seeds, node.input(1)}), DType::f64);
  if (node.has_input(2)) terms = terms * convert(node.input(2), DType::f64);
  const Expr bits = convert(reduce(Reduction::sum, terms, {2}) > 0.0, DType::i64);
  if (form == kDense) return convert(merge_axes(bits, 0, 2), DType::i32);
  // A hash's own number lies above its bits.
  const Expr width = size_of(seeds, 1);
  const Expr placed = binary(Operation::shift_left, bits, width - 1.0 - iota(width));
  const Expr number = binary(Operation::shift_left, iota(size_of(seeds, 0)), width);
  return convert(reduce(Reduction::sum, placed, {1}) + number, DType::i32);
}

Expr skip_gram(LiteNode& node) {
  using namespace skip_gram_options;
  const SkipGrams op{node.option(kNgramSize), node.option(kMaxSkipSize),
                     node.option(kIncludeAllNgrams)};
  return node.builder().emit(op, {node.input(0)});
}

// These never wait, since a node that waits is not known to be random.
Expr draw_from(LiteNode& node, Distribution distribution, const Exprs& operands) {
  const uint64_t seed = derive_seed(node.option(random_options::kSeed),
                                    node.option(random_options::kSeed2) ^ node.info().index);
  const Random op{distribution, static_cast<uint32_t>(seed)};
  return convert(node.builder().emit(op, operands), node.output_dtype());
}

LiteRule random_numbers(Distribution distribution) {
  return [distribution](LiteNode& node) {
    return draw_from(node, distribution, {convert(node.input(0), DType::i64)});
  };
}

Expr random_classes(LiteNode& node) {
  const Expr logits = node.input(0);
  const Expr shape = sizes(node.builder(), {size_of(logits, 0), node.input(1)});
  return draw_from(node, Distribution::categorical, {shape, softmax(logits, 1)});
}

Expr instance_norm(LiteNode& node) {
  constexpr Option<float> kEpsilon{254, 0};
  const Expr x = node.input(0);
  if (x.rank() != 4) unsupported("it is supported on 4 axes, not on {}", x.type());
  return node.activate(
      affine(normalize(x, {1, 2}, node.option(kEpsilon)), node.input(1), node.input(2)));
}

Expr rms_norm(LiteNode& node) {
  constexpr Option<float> kEpsilon{250, 0};
  return affine(normalize(node.input(0), {-1}, node.option(kEpsilon), false), node.input(1),
                node.optional_input(2));
}

/// Unlike other formats' tables, these have an entry for each feature, not for each pair.
Expr rope(LiteNode& node) {
  constexpr Option<int32_t> kMode{249, 0};
  if (node.option(kMode) != 0) unsupported("no runtime defines a mode other than GPT_NEOX");
  const Expr x = node.input(0);
  const Dim features = x.known_dim(-1);
  require(features % 2 == 0 && may_equal(node.input(1).dim(-1), features) &&
              may_equal(node.input(2).dim(-1), features),
          "the tables {} and {} cannot turn {}", node.input(1).type(), node.input(2).type(),
          x.type());
  const double half = static_cast<double>(features) / 2;
  const Expr turned = concat({-slice(x, -1, half, kToTheEnd), slice(x, -1, 0.0, half)}, -1);
  return multiply_add(x, node.input(2), turned * node.input(1));
}

}  // namespace

void add_special_rules(Rules& rules) {
  rules.add("RFFT2D", rfft_2d, Serves::anything);
  rules.add(
      "REAL", [](LiteNode& node) { return complex_part(node, 0); }, Serves::anything);
  rules.add(
      "IMAG", [](LiteNode& node) { return complex_part(node, 1); }, Serves::anything);
  rules.add("COMPLEX_ABS", complex_abs, Serves::anything);
  rules.add("SEGMENT_SUM", segment_sum);
  rules.add("UNSORTED_SEGMENT_SUM", unsorted_segments(Reduction::sum));
  rules.add("UNSORTED_SEGMENT_PROD", unsorted_segments(Reduction::product));
  rules.add("UNSORTED_SEGMENT_MAX", unsorted_segments(Reduction::max));
  rules.add("UNSORTED_SEGMENT_MIN", unsorted_segments(Reduction::min));
  rules.add("EMBEDDING_LOOKUP_SPARSE", sparse_embedding);
  rules.add("LSH_PROJECTION", lsh_projection, Serves::quantized);
  rules.add("SKIP_GRAM", skip_gram);
  rules.add("RANDOM_UNIFORM", random_numbers(Distribution::uniform));
  rules.add("RANDOM_STANDARD_NORMAL", random_numbers(Distribution::normal));
  rules.add("MULTINOMIAL", random_classes);
  rules.add("INSTANCE_NORM", instance_norm);
  rules.add("RMS_NORM", rms_norm);
  rules.add("ROPE", rope);
}

}  // namespace assay::tflite
