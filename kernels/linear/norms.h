// The vector loops of the noise rule of products. Shadows add sigma to their values, so these too
// give the same bits on every instruction set.
#pragma once

#include <span>

#include "kernels/linear/block.h"

namespace assay::linear {

/// to[i] = the sum of the squares of row i.
void row_squares(const Source& matrix, int64_t rows, int64_t columns, double* to);

/// Values for consecutive elements, or with a step of 0 one value for all.
struct Line {
  const double* data;
  int64_t step;
};

/// Neighbouring result elements, for the rule in product_noise.h.
struct NormRun {
  Line a;  // squared norms
  Line b;
  Line depth;
  Line bias;
  const double* y;
  double accumulate;
  double store;
};

/// Returns whether every sigma is finite.
bool norm_rule(const NormRun& run, std::span<double> sigma);

}  // namespace assay::linear
