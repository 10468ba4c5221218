// Elementwise work on broadcast operands of any storage type. Operands are widened a block at a
// time, so that no kernel is written per type and no whole tensor is widened.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "ir/tensor.h"

namespace assay {

constexpr int kBlockSize = 512;
constexpr int kMaxBlockOperands = 4;

template <class Wide>
struct Blocks {
  std::array<std::span<const Wide>, kMaxBlockOperands> in;
  std::span<Wide> out;
  int64_t first = 0;  // the position of out[0] in the result
};
using RealBlocks = Blocks<double>;
using IntegerBlocks = Blocks<int64_t>;

/// A new tensor whose blocks `compute` fills, on several threads. `in` broadcasts to `dims`.
/// `cost` is that of one element, as for `parallel_for`.
Tensor map_reals(std::span<const Tensor> in, DType dtype, const Dims& dims,
                 const std::function<void(const RealBlocks&)>& compute, int cost = 1);
Tensor map_integers(std::span<const Tensor> in, DType dtype, const Dims& dims,
                    const std::function<void(const IntegerBlocks&)>& compute);

/// Whether `holds` is true of every block, stopping at the first that fails. `out` is scratch.
bool all_blocks(std::span<const Tensor> in, const Dims& dims,
                const std::function<bool(const RealBlocks&)>& holds);

/// `map_reals` for a function of single elements, one from each operand. The last operand has the
/// sizes of the result.
template <class Function, class... Operands>
Tensor map_elements(DType dtype, Function function, const Operands&... operands) {
  const std::array<Tensor, sizeof...(Operands)> in{operands...};
  return map_reals(in, dtype, in.back().dims(), [&](const RealBlocks& blocks) {
    [&]<size_t... K>(std::index_sequence<K...>) {
      for (size_t i = 0; i < blocks.out.size(); ++i) blocks.out[i] = function(blocks.in[K][i]...);
    }
    (std::index_sequence_for<Operands...>());
  });
}

/// `x` stored as `dtype`, by the rules of ir/convert.h. Shares `x` if it has that type.
Tensor converted(const Tensor& x, DType dtype);

/// Marks the NaNs of `x`; no tensor if it has none.
Tensor nan_mask(const Tensor& x);
/// `mask` itself, or no tensor if it marks nothing.
Tensor unless_empty(const Tensor& mask);

}  // namespace assay
