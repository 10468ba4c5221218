#include "compare/narrow_product.h"

#include <algorithm>
#include <cmath>

#include "ir/random.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

// Twelve samples understate a spread eight times over about once in 250,000.
constexpr int kDecoys = 12;
// In roundoffs. Values on a grid, such as pixels, do not round quite without bias.
constexpr double kLeastGain = 1.0 / 16;
// In roundoffs: where two operands and the result are each all one value.
constexpr double kGainAlwaysSeen = 8;

// Rounding a factor typically adds as much to the squared error as storing the result does.
constexpr int64_t kFewestToRecognize = 256;
constexpr double kOverStorage = 1.5;
constexpr double kClearlyFurther = 1.25;

/// The sum of f(y, x) over the sum of y², without the elements that are not finite.
template <class Function>
double mean_by_squares(const Tensor& y, const Tensor& x, Function f) {
  double along = 0;
  double squares = 0;
  all_blocks(std::array{y, x}, y.dims(), [&](const RealBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const double value = blocks.in[0][i];
      const double term = f(value, blocks.in[1][i]);
      if (!std::isfinite(term)) continue;
      along += term;
      squares += value * value;
    }
    return true;
  });
  return squares > 0 ? along / squares : 0;
}

double gain_of(const Tensor& y, const Tensor& x) {
  return mean_by_squares(y, x, [](double value, double other) { return (other - value) * value; });
}

/// The squared relative error of `x` that no gain explains.
double residual(const Tensor& y, const Tensor& x) {
  return mean_by_squares(y, x, [scale = 1 + gain_of(y, x)](double value, double other) {
    return (other - scale * value) * (other - scale * value);
  });
}

}  // namespace

std::optional<NarrowProduct> NarrowProduct::of(const Graph& graph, const Node& node,
                                               const Call& call, const Precision& precision) {
  const auto factors = NarrowFormat::of_factors(precision, graph.values[node.outputs[0]].nominal);
  if (!factors || !is_product(*node.op)) return std::nullopt;
  return NarrowProduct(*node.op, call, *factors, precision.noise_for(graph, node));
}

NarrowProduct::NarrowProduct(const Op& op, const Call& call, NarrowFormat factors,
                             const Noise& target)
    : op_(op),
      operands_(call.in.begin(), call.in.end()),
      types_(call.out.begin(), call.out.end()),
      factors_(factors),
      is_stored_narrow_(is_half(target.type)),
      in_float32_{.then_scaled = target.then_scaled} {
  types_[0].dtype = DType::f32;
}

Tensor NarrowProduct::evaluate(const Tensors& operands) const {
  return op_.eval({operands, types_})[0];
}

Score NarrowProduct::against(const Tensors& operands, const Tensor& got) const {
  const Tensor y = evaluate(operands);
  const auto forgive = [&](double value, double stored) {
    const double half = factors_.spacing(value) / 2;
    return std::isfinite(value) ? stored - std::clamp(stored - value, -half, half) : stored;
  };
  const Tensor unstored =
      is_stored_narrow_ ? map_elements(DType::f32, forgive, y, got) : converted(got, DType::f32);
  return score(y, unstored, {op_.noise({operands, types_}, y, in_float32_)}, {});
}

Score NarrowProduct::as_rounded_here(const Tensor& got) const {
  Tensors operands = operands_;
  for (size_t i = 0; i < 2; ++i) operands[i] = factors_.rounded(operands_[i]);
  Score best = against(operands, got);
  const auto consider = [&](const Tensors& others) {
    Score other = against(others, got);
    if (other.wrong.size() < best.wrong.size()) best = std::move(other);
  };
  if (!best.agrees() && operands.size() > 2 && is_stored_narrow_) {
    consider({operands[0], operands[1], factors_.rounded(operands[2])});
  }
  // Tensor cores drop the low bits of whatever their caller did not round.
  if (!best.agrees() && !is_stored_narrow_) {
    for (size_t i = 0; i < 2; ++i) operands[i] = factors_.truncated(operands_[i]);
    consider(operands);
  }
  if (!best.agrees() && !is_half(operands_[0].dtype())) consider(operands_);
  best.resolution = kGainAlwaysSeen * factors_.roundoff();
  return best;
}

/// But for a gain, only storage parts `got` from the product of `rounded`, and it lies clearly
/// further from a product in which either factor is left as it was.
bool NarrowProduct::is_rounded_as(const Tensors& rounded, const Tensor& got) const {
  if (got.size() < kFewestToRecognize) return false;
  const Tensor y = evaluate(rounded);
  const double left = residual(y, got);
  const double of_storage = mean_by_squares(y, y, [&](double value, double) {
    return factors_.spacing(value) * factors_.spacing(value) / 12;
  });
  if (left > kOverStorage * of_storage) return false;
  bool is_recognized = false;
  for (size_t i = 0; i < 2; ++i) {
    Tensors partly = rounded;
    partly[i] = converted(operands_[i], DType::f32);
    if (identical(partly[i], rounded[i])) continue;
    if (residual(evaluate(partly), got) < kClearlyFurther * left) return false;
    is_recognized = true;
  }
  return is_recognized;
}

bool NarrowProduct::has_gain(const Tensor& got) const {
  Tensors rounded = operands_;
  for (size_t i = 0; i < 2; ++i) rounded[i] = factors_.rounded(operands_[i]);
  if (!is_rounded_as(rounded, got)) return has_gain_over(operands_, true, got);
  if (!has_gain_over(rounded, false, got)) return false;
  if (rounded.size() == 2) return true;
  rounded[2] = factors_.rounded(rounded[2]);
  return has_gain_over(rounded, false, got);
}

/// A decoy rounds elsewhere: its result, and its operands if they `may_move`.
bool NarrowProduct::has_gain_over(const Tensors& operands, bool may_move, const Tensor& got) const {
  const Tensor y = evaluate(operands);
  double gain = std::abs(gain_of(y, got)) - kLeastGain * factors_.roundoff();
  Noise in_any_order = in_float32_;
  in_any_order.walk = true;
  if (gain <= 0) return false;
  if (const Tensor sigma = op_.noise({operands, types_}, y, in_any_order)) {
    gain -= mean_by_squares(y, sigma, [](double value, double s) { return s * std::abs(value); });
  }
  double squares = 0;
  for (int decoy = 1; decoy <= kDecoys; ++decoy) {
    Tensors moved;
    for (size_t i = 0; may_move && i < operands.size(); ++i) {
      moved.push_back(factors_.moved(operands[i], 1, derive_seed(decoy, i)));
    }
    Tensor result = may_move ? evaluate(moved) : y;
    if (is_stored_narrow_) result = factors_.moved(result, 1, derive_seed(decoy, "result"));
    const double own = gain_of(y, result);
    squares += own * own;
    if (gain <= kScoreLimit * std::sqrt(squares / kDecoys)) return false;
  }
  return true;
}

}  // namespace assay
