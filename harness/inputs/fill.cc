#include "harness/inputs/fill.h"

#include <algorithm>
#include <cmath>

#include "ir/random.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

using Kind = Fill::Kind;

bool name_has(const SourceTensor& input, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](std::string_view word) {
    return input.name.find(word) != std::string::npos;
  });
}

double draw(const Fill& fill, bool is_whole, RandomBits& random) {
  if (fill.kind == Kind::bell) return fill.high * random.bell();
  const double width = fill.high - fill.low + (is_whole ? 1 : 0);
  const double value = fill.low + width * random.uniform();
  return is_whole ? std::floor(value) : value;
}

/// `samples` are i16.
std::string mono_wav(const Tensor& samples, int64_t rate) {
  const auto words = [](const std::vector<int64_t>& values) {
    return std::string(Tensor::from_ints(DType::u32, {std::ssize(values)}, values).bytes().view);
  };
  const int64_t size = 2 * samples.size();
  // PCM and one channel; then two bytes to a sample, of 16 bits.
  const std::string format = words({16, 1 | 1 << 16, rate, 2 * rate, 2 | 16 << 16});
  return fmt::format("RIFF{}WAVEfmt {}data{}{}", words({36 + size}), format, words({size}),
                     samples.bytes().view);
}

}  // namespace

std::vector<Fill> fills_for(const SourceTensor& input, const InputUses& uses) {
  const DType dtype = input.declared.dtype;
  const Shape& shape = input.declared.shape;
  const bool is_short = shape.is_known() && product(shape.dims()) <= 4;
  if (uses.is_wav) return {{Kind::wav}};
  std::vector<Fill> fills;
  if (uses.is_mask) fills.push_back({Kind::mask});
  if (uses.index_bound != kUnknown) {
    const double last = std::min(static_cast<double>(uses.index_bound - 1), highest(dtype));
    if (name_has(input, {"position"})) fills.push_back({Kind::counting});
    fills.push_back({Kind::uniform, uses.must_be_positive ? std::min(1.0, last) : 0, last});
  }
  if (is_float(dtype)) {
    // These steer a pyramid of images, which must not grow without end.
    if (is_short || !shape.has_rank()) {
      if (name_has(input, {"factor", "keep_prob"})) fills.push_back({Kind::uniform, 0.5, 0.8});
      if (name_has(input, {"_size"})) fills.push_back({Kind::uniform, 16, 32});
    }
    const bool is_factor = is_short && name_has(input, {"scale", "speed", "temperature"});
    if (!uses.must_be_positive && !is_factor && is_signed(dtype))
      fills.push_back({Kind::bell, 0, 1});
    fills.push_back({Kind::uniform, 0.5, 1.5});
    fills.push_back({Kind::uniform, 1, 1});
    fills.push_back({Kind::uniform, 0, 0});
    return fills;
  }
  if (is_short) {
    for (const double value : uses.compared_with) fills.push_back({Kind::uniform, value, value});
  }
  if (name_has(input, {"length", "_len"})) fills.push_back({Kind::length});
  const double least = uses.must_be_positive ? 1 : 0;
  if (bit_width(dtype) <= 8) {
    fills.push_back({Kind::uniform, least == 1 ? 1 : lowest(dtype), highest(dtype)});
  } else {
    // Short vectors are usually sizes or counts, for which zero would leave nothing to check.
    fills.push_back({Kind::uniform, is_short ? 2 : least, is_short ? 5.0 : 99.0});
  }
  for (const Fill& fill :
       {Fill{Kind::uniform, least, 1}, Fill{Kind::uniform, 1, 1}, Fill{Kind::sizes, -1},
        Fill{Kind::counting}, Fill{Kind::uniform, 0, 0}}) {
    fills.push_back(fill);
  }
  return fills;
}

Tensor filled(DType dtype, const Dims& dims, const Fill& fill, Dim length, uint64_t seed) {
  if (fill.kind == Kind::wav) {
    constexpr int kRate = 16000;
    const Tensor samples = filled(DType::i16, {kRate}, {Kind::bell, 0, 3000}, 0, seed);
    return Tensor::from_strings(dims, std::vector(product(dims), mono_wav(samples, kRate)));
  }
  if (dtype == DType::string) {
    const std::array<std::string, 5> words{"", "a", "Monday", "two words", "3.5"};
    const Tensor picks = filled(DType::u8, dims, {Kind::uniform, 0, words.size() - 1}, 0, seed);
    std::vector<std::string> texts;
    for (const uint8_t pick : picks.as<uint8_t>()) texts.push_back(words.at(pick));
    return Tensor::from_strings(dims, texts);
  }
  const Dim row = dims.empty() ? 1 : dims.back();
  return map_reals({}, dtype, dims, [&](const RealBlocks& blocks) {
    RandomBits random(derive_seed(seed, blocks.first));
    for (int64_t i = 0; i < std::ssize(blocks.out); ++i) {
      const int64_t column = (blocks.first + i) % row;
      double& value = blocks.out[i];
      if (fill.kind == Kind::mask) {
        RandomBits of_row(derive_seed(~seed, (blocks.first + i) / row));
        value = column < row - of_row.between(0, row / 4) ? 1 : 0;
      } else if (fill.kind == Kind::counting) {
        value = fill.low + static_cast<double>(column);
      } else if (fill.kind == Kind::sizes) {
        value = column == row - 1 ? fill.low : 1;
      } else {
        value = fill.kind == Kind::length ? static_cast<double>(length)
                                          : draw(fill, !is_float(dtype), random);
      }
    }
  });
}

}  // namespace assay
