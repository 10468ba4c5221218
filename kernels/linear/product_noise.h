// The noise rule of sums of K products a·b:
//
//   sigma = accumulate·(sqrt(|a|²·|b|²/6 + K·y²/9) + |bias|·(1 + sqrt(K)/2)) + store·|y|
//
// Each partial sum is rounded. With terms in no special order, the partial sums are a random walk
// (the norms) on top of a steady climb to y; a bias that comes first is part of all of them. Norms
// stand in for the partial sums, so the rule costs no second product.
#pragma once

#include <vector>

#include "kernels/linear/block.h"
#include "kernels/linear/sums.h"

namespace assay::linear {

/// Squared norms of the factors of every result element, and its number of terms.
struct Norms {
  /// An axis of the result, with the step that it takes in each table and in the bias.
  struct Axis {
    int64_t size = 1;
    int64_t a = 0;
    int64_t b = 0;
    int64_t bias = 0;
    int64_t depth = 0;
  };

  Tensor a;  // f64
  Tensor b;
  std::vector<double> depth;
  std::vector<Axis> axes;
  bool two_orders = false;  // the term orders differ, so a walk takes both
};

/// The sum of the squares of each row.
Tensor sum_row_squares(const Source& matrix, int64_t rows, int64_t columns);
/// Sums the squares of `x`, seen as [outer, count, inner], over the middle axis.
Tensor sum_squares(const Tensor& x, int64_t outer, int64_t count, int64_t inner);

/// The rule above, with 0 where no sum can round, and raised by a walk if `target` asks for one.
Tensor product_noise(const Call& call, const Tensor& y, const Noise& target, const Norms& norms,
                     const FactorsOf& factors_of);

}  // namespace assay::linear
