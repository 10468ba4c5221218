// Operators on bit patterns. The generators are those of Salmon et al., "Parallel random numbers:
// as easy as 1, 2, 3": each block of words is a function of a key and a counter.
#include <cmath>

#include "kernels/elementwise/convert.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {
namespace {

// clang-format off
namespace stablehlo_rng_bit_generator_field { enum : uint8_t { kAlgorithm = 0 }; }
// clang-format on

/// Between types of different widths, the last axis holds the parts, the lowest first.
Expr reinterpreted(Expr x, DType to) {
  const auto as = [](DType dtype, Expr y) { return y.builder().emit(Bitcast{dtype}, {y}); };
  const auto bits_of = [](DType dtype) {
    const auto bits = parse_dtype(fmt::format("u{}", bit_width(dtype)));
    require(bits && bit_width(dtype) >= 8, "cannot take the bits of {}", dtype);
    return *bits;
  };
  if (bits_of(x.dtype()) == bits_of(to)) return as(to, x);
  const bool splits = bit_width(x.dtype()) > bit_width(to);
  const DType wide = bits_of(splits ? x.dtype() : to);
  const int part = bit_width(splits ? to : x.dtype());
  const Dim parts = bit_width(wide) / part;
  const Expr shifts = convert(iota(integers(x.builder(), {parts})) * part, wide);
  const Expr bits = as(bits_of(x.dtype()), x);
  if (splits) {
    return as(to,
              convert(binary(Operation::shift_right, unsqueeze(bits, {-1}), shifts), bits_of(to)));
  }
  require(x.known_dim(-1) == parts, "cannot join the last axis of {} into {}", x.type(), to);
  return as(
      to, reduce(Reduction::sum, binary(Operation::shift_left, convert(bits, wide), shifts), {-1}));
}

Expr exclusive_or(Expr a, const Operand& b) { return binary(Operation::bit_xor, a, b); }

/// The low and the high u32 of each u64.
Exprs words_of(Expr x) {
  return {convert(x, DType::u32), convert(binary(Operation::shift_right, x, 32), DType::u32)};
}

Exprs threefry(const Exprs& key, Exprs block) {
  constexpr int kRounds = 20;
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const Expr schedule[] = {key[0], key[1], exclusive_or(exclusive_or(key[0], key[1]), 0x1BD11BDA)};
  for (int round = 0;; ++round) {
    if (const int turn = round / 4; round % 4 == 0) {
      block = {block[0] + schedule[turn % 3], block[1] + schedule[(turn + 1) % 3] + turn};
    }
    if (round == kRounds) return block;
    const int rotation = kRotations[round % 8];
    const Expr sum = block[0] + block[1];
    const Expr rotated = binary(Operation::shift_left, block[1], rotation) |
                         binary(Operation::shift_right, block[1], 32 - rotation);
    block = {sum, exclusive_or(rotated, sum)};
  }
}

Exprs philox(Exprs key, Exprs block) {
  constexpr int kRounds = 10;
  for (int round = 0; round < kRounds; ++round) {
    const Exprs first = words_of(convert(block[0], DType::u64) * 0xD2511F53);
    const Exprs second = words_of(convert(block[2], DType::u64) * 0xCD9E8D57);
    block = {exclusive_or(exclusive_or(second[1], block[1]), key[0]), second[0],
             exclusive_or(exclusive_or(first[1], block[3]), key[1]), first[0]};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return block;
}

/// The state is a key, a counter, and for Philox perhaps the counter's upper half.
Exprs rng_bit_generator(LiteNode& node) {
  constexpr int kThreefry = 2;
  const auto algorithm =
      node.info().options.scalar<int8_t>(stablehlo_rng_bit_generator_field::kAlgorithm);
  require(algorithm >= 0 && algorithm <= kThreefry, "there is no generator {}", algorithm);
  const bool is_threefry = algorithm == kThreefry;
  const Expr state = node.input(0);
  const DType dtype = node.output_dtype(1);
  const Dims& dims = node.output_info(1).saved_dims;
  const Dim length = state.known_dim(0);
  require(state.dtype() == DType::u64 && state.rank() == 1 &&
              (length == 2 || (length == 3 && !is_threefry)),
          "{} is not the state of its generator", state.type());
  require(is_integer(dtype) && bit_width(dtype) >= 32 && Shape(dims).is_known(),
          "it cannot generate {}{}", dtype, dims_text(dims));

  const int parts = bit_width(dtype) / 32;
  const auto words = static_cast<double>(multiply_dims(product(dims), parts));
  const Expr blocks = sizes(node.builder(), {std::ceil(words / (is_threefry ? 2 : 4))});
  const Exprs key = words_of(pick(state, 0, 0));
  const Expr counter = pick(state, 0, 1);
  Exprs block = words_of(counter + unsqueeze(convert(iota(blocks), DType::u64), {1}));
  if (!is_threefry) {
    for (const Expr& word : words_of(pick(state, 0, length == 3 ? 2 : 0))) block.push_back(word);
  }
  block = is_threefry ? threefry(key, block) : philox(key, block);
  const Expr stream = slice(reshape(concat(block, 1), {-1}), 0, 0.0, words);
  const Expr values =
      reinterpreted(reshape(stream, {words / parts, static_cast<double>(parts)}), dtype);
  return {concat({slice(state, 0, 0.0, 1), counter + convert(blocks, DType::u64),
                  slice(state, 0, 2, length == 3 ? 3 : 2)},
                 0),
          reshape(values, {integers(node.builder(), dims)})};
}

}  // namespace

void add_bit_rules(Rules& rules) {
  rules.add(
      "BITCAST", [](LiteNode& node) { return reinterpreted(node.input(0), node.output_dtype()); },
      Serves::quantized);
  rules.add("STABLEHLO_RNG_BIT_GENERATOR", rng_bit_generator);
}

}  // namespace assay::tflite
