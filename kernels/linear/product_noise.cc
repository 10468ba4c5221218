#include "kernels/linear/product_noise.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "ir/convert.h"
#include "ir/random.h"
#include "kernels/linear/norms.h"
#include "kernels/linear/product.h"
#include "kernels/parallel.h"
#include "kernels/sum_noise.h"

namespace assay::linear {
namespace {

constexpr int64_t kSigmaRun = 512;
constexpr int64_t kWalkedTerms = 1 << 18;
constexpr int64_t kLeastSample = 16;

/// Where terms and bias are multiples of one power of two, no partial sum rounds while it fits
/// the significand, in whatever order it is taken.
class ExactSums {
 public:
  ExactSums(const Call& call, const Tensor& y, const Noise& target) : type_(target.type) {
    if (target.then_scaled || target.fast_algorithm) return;
    const int bits = -std::ilogb(std::max(target.accumulate, 0x1p-53));
    // Data first: weights that were once float16 would be read to their end.
    double grid = common_grid(call.in[0], bits);
    if (grid > 0) grid *= common_grid(call.in[1], bits);
    if (grid > 0 && call.in.size() > 2) grid = std::min(grid, common_grid(call.in[2], bits));
    // Subnormal sums may be flushed.
    if (!(grid >= std::max(smallest_normal(type_), smallest_normal(y.dtype())))) return;
    largest_sum_ = std::ldexp(grid, bits);
    largest_result_ = std::ldexp(grid, significand_bits(y.dtype()));
  }

  bool possible() const { return largest_sum_ > 0; }

  /// By Cauchy and Schwarz, the product of the norms bounds the absolute sum of the terms.
  bool holds(double squares, double bias, double y) const {
    return std::sqrt(squares) + std::abs(bias) < largest_sum_ && std::abs(y) < largest_result_ &&
           round_to(type_, y) == y;
  }

 private:
  DType type_;
  double largest_sum_ = 0;
  double largest_result_ = 0;  // past this, `y` may itself have been rounded
};

/// The norm rule for an element whose squares overflow although its result does not.
double sigma_past_overflow(const Call& call, const Factors& factors, double y,
                           const Noise& target) {
  // The exponent of long double has room for any product of squares.
  long double a = 0;
  long double b = 0;
  const auto square = [](long double x) { return x * x; };
  for (const Factors::Pair& pair : factors.pairs) {
    a += square(call.in[0].at(pair.a));
    b += square(call.in[1].at(pair.b));
  }
  const auto depth = static_cast<long double>(factors.pairs.size());
  const double bias = call.in.size() > 2 ? std::abs(call.in[2].at(factors.bias)) : 0;
  const long double sums =
      std::sqrt(a * b / 6 + depth * square(y) / 9) + bias * (1 + std::sqrt(depth) / 2);
  return static_cast<double>(target.accumulate * sums + target.store * std::abs(y));
}

using RunBuffer = std::array<double, kSigmaRun>;

Line line_of(const double* data, int64_t step, int64_t count, RunBuffer& buffer) {
  if (step <= 1) return {data, step};
  for (int64_t i = 0; i < count; ++i) buffer[i] = data[i * step];
  return {buffer.data(), 1};
}

/// Fills `sigma` by the norm rule, and says whether any element can round.
bool apply_norm_rule(const Call& call, const Tensor& y, const Noise& target, const Norms& norms,
                     const FactorsOf& factors_of, std::span<double> sigma) {
  std::vector<Norms::Axis> axes;
  std::copy_if(norms.axes.begin(), norms.axes.end(), std::back_inserter(axes),
               [](const Norms::Axis& axis) { return axis.size != 1; });
  const Norms::Axis inner = axes.empty() ? Norms::Axis() : axes.back();
  if (!axes.empty()) axes.pop_back();
  const std::vector<double> bias = call.in.size() > 2 ? call.in[2].doubles() : std::vector{0.0};
  const int64_t biased = call.in.size() > 2 ? 1 : 0;
  const ExactSums exact(call, y, target);
  const Source results = source_of(y, 0, 1);
  const int64_t parts = divide_up(inner.size, kSigmaRun);
  std::atomic<bool> rounds = !exact.possible();

  const auto fill = [&](int64_t task) {
    const int64_t start = task % parts * kSigmaRun;
    const int64_t count = std::min(kSigmaRun, inner.size - start);
    const int64_t first = task / parts * inner.size + start;
    Norms::Axis at;
    const auto advance = [&](const Norms::Axis& axis, int64_t i) {
      at = {1, at.a + i * axis.a, at.b + i * axis.b, at.bias + i * axis.bias,
            at.depth + i * axis.depth};
    };
    advance(inner, start);
    int64_t rest = task / parts;
    for (auto axis = axes.rbegin(); rest > 0; rest /= axis->size, ++axis) {
      advance(*axis, rest % axis->size);
    }
    std::array<RunBuffer, 5> buffers;
    widen_block(results.from(0, first), 1, count, buffers[4].data(), 0);
    const NormRun run{line_of(&norms.a.as<double>()[at.a], inner.a, count, buffers[0]),
                      line_of(&norms.b.as<double>()[at.b], inner.b, count, buffers[1]),
                      line_of(&norms.depth[at.depth], inner.depth, count, buffers[2]),
                      line_of(&bias[at.bias * biased], inner.bias * biased, count, buffers[3]),
                      buffers[4].data(),
                      target.accumulate,
                      target.store};
    const std::span<double> to = sigma.subspan(first, count);
    const bool finite = norm_rule(run, to);
    for (int64_t i = 0; !finite && i < count; ++i) {
      if (std::isfinite(to[i])) continue;
      to[i] = std::isfinite(run.y[i])
                  ? sigma_past_overflow(call, factors_of(first + i, {}), run.y[i], target)
                  : 0;
    }
    for (int64_t i = 0; exact.possible() && i < count; ++i) {
      const auto of = [i](const Line& line) { return line.data[i * line.step]; };
      if (exact.holds(of(run.a) * of(run.b), of(run.bias), run.y[i])) {
        to[i] = 0;
      } else if (!rounds) {
        rounds = true;
      }
    }
  };
  parallel_for(y.size() / inner.size * parts, std::min(inner.size, kSigmaRun) * 2,
               [&](int64_t first, int64_t last) {
                 for (int64_t task = first; task < last; ++task) fill(task);
               });
  return rounds;
}

/// One position from each of `count` equal stretches. A fixed step could keep to one column.
Dims spread_sample(int64_t size, int64_t count) {
  Dims positions(count);
  RandomBits random(0);
  const auto edge = [&](int64_t i) { return size / count * i + std::min(i, size % count); };
  for (int64_t i = 0; i < count; ++i) positions[i] = random.between(edge(i), edge(i + 1) - 1);
  return positions;
}

/// Raises `sigma` to what the real partial sums give.
void apply_walk(const Call& call, const Tensor& y, const Noise& target, const Norms& norms,
                const FactorsOf& factors_of, std::span<double> sigma) {
  const auto depth = static_cast<int64_t>(
      std::max(*std::max_element(norms.depth.begin(), norms.depth.end()), 1.0));
  Dims sample;
  std::span<const int64_t> elements = target.elements;
  if (elements.empty()) {
    sample =
        spread_sample(y.size(), std::min(y.size(), std::max(kWalkedTerms / depth, kLeastSample)));
    elements = sample;
  }
  std::vector<double> walked(elements.size());
  parallel_for(std::ssize(elements), depth * 32, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      // An exact sum stays exact.
      if (sigma[elements[i]] == 0) continue;
      double largest = 0;
      for (const TermOrder order : {TermOrder::channels_first, TermOrder::channels_last}) {
        const Terms terms = terms_of(call.in, factors_of(elements[i], order));
        largest = std::max(largest, walked_sigma(terms.products, target.accumulate, terms.bias));
        if (!norms.two_orders) break;
      }
      largest += target.store * std::abs(y.at(elements[i]));
      if (std::isfinite(largest)) walked[i] = largest;
    }
  });
  if (!sample.empty() && std::ssize(sample) < y.size()) {
    double squares = 0;
    double count = 0;
    for (size_t i = 0; i < sample.size(); ++i) {
      if (walked[i] == 0) continue;
      const double ratio = walked[i] / sigma[sample[i]];
      squares += ratio * ratio;
      ++count;
    }
    if (squares <= count) return;
    const double scale = std::sqrt(squares / count);
    for (double& value : sigma) value *= scale;
    return;
  }
  for (size_t i = 0; i < elements.size(); ++i) {
    sigma[elements[i]] = std::max(sigma[elements[i]], walked[i]);
  }
}

}  // namespace

Tensor sum_row_squares(const Source& matrix, int64_t rows, int64_t columns) {
  Tensor squares = Tensor::allocate(DType::f64, {rows});
  constexpr int64_t kBand = 256;
  parallel_for(divide_up(rows, kBand), kBand * columns / 2, [&](int64_t first, int64_t last) {
    const int64_t top = first * kBand;
    row_squares(matrix.from(top, 0), std::min(rows, last * kBand) - top, columns,
                &squares.as_mutable<double>()[top]);
  });
  return squares;
}

Tensor sum_squares(const Tensor& x, int64_t outer, int64_t count, int64_t inner) {
  if (inner == 1) return sum_row_squares(source_of(x, count, 1), outer, count);
  if (count == 1) return sum_row_squares(source_of(x, 1, 1), outer * inner, 1);
  if (outer == 1) return sum_row_squares(source_of(x, 1, inner), inner, count);
  Tensor squares = Tensor::allocate(DType::f64, {outer * inner});
  parallel_for(outer, count * inner / 2, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      row_squares(source_of(x, 1, inner).moved(i * count * inner), inner, count,
                  squares.as_mutable<double>().data() + i * inner);
    }
  });
  return squares;
}

Tensor product_noise(const Call& call, const Tensor& y, const Noise& target, const Norms& norms,
                     const FactorsOf& factors_of) {
  Tensor sigma = Tensor::allocate(DType::f64, y.dims());
  if (!apply_norm_rule(call, y, target, norms, factors_of, sigma.as_mutable<double>())) return {};
  if (target.walk) apply_walk(call, y, target, norms, factors_of, sigma.as_mutable<double>());
  return sigma;
}

}  // namespace assay::linear
