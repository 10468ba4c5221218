#include "kernels/linear/det.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/reduction/rows.h"

namespace assay {
namespace {

/// A square matrix in a row-major buffer.
struct Square {
  std::span<double> elements;
  int64_t n;

  double* operator[](int64_t row) const { return elements.data() + row * n; }
  void swap_rows(int64_t a, int64_t b) const {
    if (a != b) std::swap_ranges((*this)[a], (*this)[a] + n, (*this)[b]);
  }
  void subtract_row(int64_t to, double factor, int64_t from, int64_t first_column) const {
    double* target = (*this)[to];
    const double* source = (*this)[from];
    for (int64_t j = first_column; j < n; ++j) target[j] -= factor * source[j];
  }
  int64_t pivot_row(int64_t k) const {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; ++i) {
      const double candidate = std::abs((*this)[i][k]);
      if (candidate > std::abs((*this)[best][k]) || std::isnan(candidate)) best = i;
    }
    return best;
  }
};

double determinant(const Square& a) {
  double result = 1;
  for (int64_t k = 0; k < a.n; ++k) {
    const int64_t pivot = a.pivot_row(k);
    a.swap_rows(k, pivot);
    result *= pivot == k ? a[k][k] : -a[k][k];
    for (int64_t i = k + 1; i < a.n && a[k][k] != 0; ++i) {
      a.subtract_row(i, a[i][k] / a[k][k], k, k + 1);
    }
  }
  return result;
}

/// The inverse of L·U, whose factors are held together in `lu`.
std::vector<double> inverse_of_factors(const Square& lu) {
  std::vector<double> elements(lu.elements.size());
  const Square inverse{elements, lu.n};
  for (int64_t i = 0; i < lu.n; ++i) {
    inverse[i][i] = 1;
    for (int64_t k = 0; k < i; ++k) inverse.subtract_row(i, lu[i][k], k, 0);
  }
  for (int64_t i = lu.n - 1; i >= 0; --i) {
    for (int64_t k = i + 1; k < lu.n; ++k) inverse.subtract_row(i, lu[i][k], k, 0);
    for (int64_t j = 0; j < lu.n; ++j) inverse[i][j] /= lu[i][i];
  }
  return elements;
}

/// Elimination in rounded arithmetic is exact for a matrix whose elements carry the roundings of
/// their own products and differences. Each moves the determinant by its cofactor, which is the
/// determinant times an element of the inverse. The product of the pivots adds n roundings more.
double elimination_sigma(const Square& a, double u) {
  std::vector<double> squares(a.elements.begin(), a.elements.end());
  for (double& value : squares) value *= value;
  const Square rounded{squares, a.n};  // the sum of the squares of what is rounded, by element
  double size = 1;
  for (int64_t k = 0; k < a.n; ++k) {
    const int64_t pivot = a.pivot_row(k);
    a.swap_rows(k, pivot);
    rounded.swap_rows(k, pivot);
    // A rounded run finds no pivot below its own noise, so a singular matrix has cofactors too.
    double floor = 0;
    for (int64_t i = k; i < a.n; ++i) floor = std::max(floor, u * std::sqrt(rounded[i][k] / 3));
    if (std::abs(a[k][k]) < floor) a[k][k] = floor;
    if (a[k][k] == 0) return 0;
    size *= std::abs(a[k][k]);
    for (int64_t i = k + 1; i < a.n; ++i) {
      rounded[i][k] += a[i][k] * a[i][k];
      const double factor = a[i][k] /= a[k][k];
      a.subtract_row(i, factor, k, k + 1);
      for (int64_t j = k + 1; j < a.n && factor != 0; ++j) {
        rounded[i][j] += factor * a[k][j] * factor * a[k][j] + a[i][j] * a[i][j];
      }
    }
  }
  const std::vector<double> inverse = inverse_of_factors(a);
  auto total = static_cast<double>(a.n);
  for (int64_t i = 0; i < a.n; ++i) {
    for (int64_t j = 0; j < a.n; ++j) {
      total += rounded[i][j] * inverse[j * a.n + i] * inverse[j * a.n + i];
    }
  }
  return size * u * std::sqrt(total / 3);
}

}  // namespace

Type Det::infer(Operands in) {
  const Type& x = in[0];
  require(is_float(x.dtype), "cannot take the determinant of {}", x);
  if (!x.shape.has_rank()) return {DType::f64};
  require(x.rank() >= 2 && may_equal(x.dim(-2), x.dim(-1)), "{} holds no square matrices", x);
  return {DType::f64, reduced_shape(x.shape, {-2, -1}, false)};
}

Tensor Det::eval(const Call& call) {
  const Dim n = call.in[0].dim(-1);
  return Rows(call.in[0], {-2, -1})
      .reduce(call.out[0].dtype, call.out[0].dims(), [n](std::span<double> matrix) {
        return determinant({matrix, n});
      });
}

// An implementation that holds matrices by columns eliminates the transpose, with other pivots.
Tensor Det::noise(const Call& call, const Tensor& y, const Noise& target) {
  const Dim n = call.in[0].dim(-1);
  const Tensor sigma =
      Rows(call.in[0], {-2, -1}).reduce(DType::f64, y.dims(), [&](std::span<double> matrix) {
        std::vector<double> transpose(matrix.size());
        for (int64_t i = 0; i < n * n; ++i) transpose[i] = matrix[i % n * n + i / n];
        return std::max(elimination_sigma({matrix, n}, target.accumulate),
                        elimination_sigma({transpose, n}, target.accumulate));
      });
  return map_elements(
      DType::f64, [&](double s, double value) { return s + target.store * std::abs(value); }, sigma,
      y);
}

}  // namespace assay
