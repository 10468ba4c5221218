// onnxruntime's operators on weights that are quantized in blocks.
#include <algorithm>
#include <cmath>

#include "loader/onnx/rules/quantization.h"
#include "lower/linear.h"

namespace assay::onnx {
namespace {

Dim blocks_for(Dim size, Dim block) { return size / block + (size % block != 0 ? 1 : 0); }

int read_bits(OnnxNode& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    unsupported("weights of {} bits are not supported", bits);
  return static_cast<int>(bits);
}

/// The first `count` numbers that are packed along the last axis.
Expr unpacked(Expr bytes, int bits, Dim count) {
  const Expr all = bytes.builder().emit(UnpackBits{bits}, {bytes});
  return all.dim(-1) == count ? all : slice(all, -1, 0.0, integers(all.builder(), {count}));
}

Expr middle_of_range(Builder& builder, int bits) {
  return builder.constant(Tensor::scalar(DType::u8, 1 << (bits - 1)));
}

Expr dequantize_blocks(Expr q, const Quantization& from, int64_t axis, Dim block, DType to) {
  // One zero point for all blocks needs no spreading.
  const Expr shared = from.zero_point && from.zero_point.rank() == 0 ? from.zero_point : Expr();
  return by_blocks(q, {from.scale, shared ? Expr() : from.zero_point}, axis, block,
                   [&](Expr part, const Quantization& each) {
                     return dequantize(part, {each.scale, shared ? shared : each.zero_point}, to);
                   });
}

/// `a`, with the error of the rounding that the node's accuracy level permits. A runtime need not
/// round, and chooses its own way, so the reference does not and the verdict allows for it.
Expr with_permitted_rounding(OnnxNode& node, Expr a, Dim depth, Dim block) {
  const int64_t level = node.integer("accuracy_level", 0);
  require(level >= 0 && level <= 4, "there is no accuracy level {}", level);
  if (level < 2) return a;
  Builder& builder = node.builder();
  if (level < 4) {
    return builder.emit(MayRound{},
                        {a, abs(a) * unit_roundoff(level == 2 ? DType::f16 : DType::bf16)});
  }
  // The largest element of a block becomes 127 steps, and a rounding is uniform over one step.
  block = std::min(block, std::max<Dim>(depth, 1));
  const Dim blocks = blocks_for(depth, block);
  const Expr padded = pad(abs(a), -1, 0.0, integers(builder, {blocks * block - depth}));
  const Expr largest =
      reduce(Reduction::max, split_axis(padded, -1, {integers(builder, {blocks, block})}), {-1});
  return by_blocks(a, {largest / (127 * std::sqrt(12.0))}, -1, block,
                   [&](Expr part, const Quantization& sigma) {
                     return builder.emit(MayRound{}, {part, sigma.scale});
                   });
}

/// The real [N, K] weights of MatMulNBits.
Expr real_weights(OnnxNode& node, int bits, Dim rows, Dim depth, Dim block) {
  const Dim blocks = blocks_for(depth, block);
  const auto matrix = [&](Expr x, Dim columns) {
    return reshape(x, {integers(node.builder(), {rows, columns})});
  };
  const auto packed = [&](Expr bytes, Dim stored, Dim used) {
    return unpacked(matrix(bytes, blocks_for(stored, 8 / bits)), bits, used);
  };
  const Expr q = packed(node.input(1), multiply_dims(blocks, block), depth);
  Quantization from{matrix(node.input(2), blocks), middle_of_range(node.builder(), bits)};
  if (const Expr given = node.optional_input(3)) {
    from.zero_point =
        is_float(given.dtype()) ? matrix(given, blocks) : packed(given, blocks, blocks);
  }
  const DType type = node.input(0).dtype();
  if (!node.has_input(4)) return dequantize_blocks(q, from, 1, block, type);
  const Expr block_of = slice(node.input(4), 0, 0.0, integers(node.builder(), {depth}));
  if (node.has_input(3)) from.zero_point = gather(from.zero_point, block_of, 1);
  return dequantize(q, {gather(from.scale, block_of, 1), from.zero_point}, type);
}

Expr matmul_n_bits(OnnxNode& node) {
  const Dim rows = node.integer("N");
  const Dim depth = node.integer("K");
  const Dim block = node.integer("block_size");
  const int bits = read_bits(node);
  require(rows >= 0 && depth >= 0 && block > 0, "N is {}, K is {} and block_size is {}", rows,
          depth, block);
  if (node.integer("weight_prepacked", 0) != 0) unsupported("the weights are packed for one GPU");
  const Expr a = node.input(0);
  require(may_equal(a.dim(-1), depth), "{} does not have K = {} columns", a.type(), depth);
  const Expr b = node.input(1);
  bool is_omitted = false;  // empty weights stand for zeros
  for (int axis = 0; axis < b.rank(); ++axis) is_omitted = is_omitted || b.known_dim(axis) == 0;
  const Expr rounded = with_permitted_rounding(node, a, depth, block);
  const Expr x = is_omitted ? slice(a, -1, 0.0, 0.0) : rounded;
  const Expr weights = is_omitted ? node.builder().constant(Tensor::zeros(a.dtype(), {rows, 0}))
                                  : real_weights(node, bits, rows, depth, block);
  if (a.rank() > 1) return dense(x, weights, node.optional_input(5));
  return squeeze(dense(unsqueeze(x, {0}), weights, node.optional_input(5)), {0});
}

Expr gather_block_quantized(OnnxNode& node) {
  Builder& builder = node.builder();
  const Expr data = node.input(0);
  const Expr scales = node.input(2);
  node.promise(0, {scales.dtype()});
  const int axis = normalize_axis(node.integer("gather_axis", 0), data.rank());
  const int blocked = normalize_axis(node.integer("quantize_axis", 1), data.rank());
  const bool is_packed = data.dtype() == DType::u8;
  const int bits = is_packed ? read_bits(node) : 8;
  node.ignore({"bits"});
  Dim block = node.integer("block_size", 128);
  if (block == 0) block = std::max<Dim>(data.known_dim(blocked), 1);
  require(block > 0 && scales.rank() == data.rank(),
          "{} does not hold the scales of blocks of {} in {}", scales.type(), block, data.type());
  require(bits == 8 || axis + 1 < data.rank(), "cannot gather along the packed axis");

  // An index that is out of range gives zeros.
  const Expr given = convert(node.input(1), DType::i64);
  const auto size = static_cast<double>(data.known_dim(axis));
  const Expr is_valid = (given >= -size) & (given < size);
  const Expr indices = given % size;
  const auto gathered = [&](Expr parameter) {
    if (parameter.known_dim(axis) == 1) return gather(parameter, indices * 0.0, axis);
    return gather(parameter, axis == blocked ? indices / static_cast<double>(block) : indices,
                  axis);
  };
  Expr q = gather(data, indices, axis);
  if (is_packed) q = builder.emit(UnpackBits{bits}, {q});
  Quantization from{gathered(scales), is_packed ? middle_of_range(builder, bits) : Expr()};
  if (const Expr zero_points = node.optional_input(3)) {
    from.zero_point = gathered(zero_points);
    if (bits < 8) from.zero_point = unpacked(from.zero_point, bits, scales.known_dim(-1));
  }
  const int added = indices.rank() - 1;
  const Expr y = axis == blocked
                     ? dequantize(q, from, scales.dtype())
                     : dequantize_blocks(q, from, blocked + (blocked > axis ? added : 0), block,
                                         scales.dtype());
  return select(unsqueeze(is_valid, axis_range(added + 1, added + data.rank() - axis)), y, 0.0);
}

}  // namespace

void add_quantized_weight_rules(Rules& rules) {
  rules.add("com.microsoft.GatherBlockQuantized", gather_block_quantized);
  rules.add("com.microsoft.MatMulNBits", matmul_n_bits);
}

}  // namespace assay::onnx
