// What MatMul, Conv and ConvTranspose share: each result element is a sum of products of the first
// two operands, plus an element of the third, if there is one.
#pragma once

#include <functional>
#include <vector>

#include "ir/op.h"

namespace assay {

/// The real terms of one result element. Those that fall in padding are left out.
struct Terms {
  std::vector<double> products;
  double bias = 0;
};

/// The two orders in which implementations walk the terms of a convolution.
enum class TermOrder : uint8_t { channels_first, channels_last };

namespace linear {

/// Row-major positions in the operands, for one result element.
struct Factors {
  struct Pair {
    int64_t a;
    int64_t b;
  };
  std::vector<Pair> pairs;
  int64_t bias = 0;
};
using FactorsOf = std::function<Factors(int64_t element, TermOrder order)>;

Terms terms_of(std::span<const Tensor> in, const Factors& factors);

/// Checks the number and kinds of the operands. Floats give f64; integers of at most 16 bits give
/// i32, and wider ones their own type. An i64 bias gives i64.
DType sum_type(Operands in);

/// Whether the operands are integers whose sums of `depth` terms might not be exact in fp64.
bool needs_wrapping_sums(std::span<const Tensor> in, int64_t depth);
/// The result in integer arithmetic that wraps.
Tensor wrapping_sums(const Call& call, const FactorsOf& factors_of);

inline Tensor bias_of(std::span<const Tensor> in) { return in.size() > 2 ? in[2] : Tensor(); }

}  // namespace linear
}  // namespace assay
