#include "kernels/reduction/cumulative.h"

#include <cmath>

#include "kernels/blocks.h"
#include "kernels/reduction/row_sum.h"
#include "kernels/reduction/rows.h"
#include "kernels/reduction/strips.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

/// Rewrites each row of `length` elements. A fresh copy of `step` takes a row's elements in turn,
/// and gives the result that includes each; `empty` is the result of none.
template <class T, class Step>
void scan(const Cumulative& op, std::span<T> rows, int64_t length, T empty, const Step& step) {
  for (; !rows.empty(); rows = rows.subspan(length)) {
    Step next = step;
    T before = empty;
    for (int64_t i = 0; i < length; ++i) {
      T& element = rows[op.reverse ? length - 1 - i : i];
      const T after = next(element);
      element = op.exclusive ? before : after;
      before = after;
    }
  }
}

template <class Step>
Tensor scanned(const Cumulative& op, const Tensor& x, DType dtype, double empty, const Step& step) {
  const Rows rows(x, {op.axis});
  return rows.map(dtype,
                  [&](std::span<double> chunk) { scan(op, chunk, rows.length(), empty, step); });
}

void scan_strip(const Cumulative& op, const Tensor& x, const Strip& strip, Tensor& y) {
  const int64_t length = x.dim(op.axis);
  std::array<std::array<double, kBlockSize>, 2> buffers;
  const auto line = std::span(buffers[0]).first(strip.width);
  const auto running = std::span(buffers[1]).first(strip.width);
  vm::fill(op.is_product ? 1 : 0, running);
  for (int64_t n = 0; n < length; ++n) {
    const int64_t at = strip.at(op.reverse ? length - 1 - n : n);
    if (op.exclusive) vm::store(running, y, at);
    vm::load(x, at, n == 0 ? running : line);
    if (n > 0)
      vm::apply(op.is_product ? vm::Operation::multiply : vm::Operation::add, running, line,
                running);
    if (!op.exclusive) vm::store(running, y, at);
  }
}

/// Sigma of each running sum. A parallel scan adds the terms in no special order, and a loop adds
/// them in turn, so the larger error counts: the loop's is as in `walked_sigma`.
struct RunningSumSigma {
  double accumulate;
  double store;
  double exact_below;  // for the sum of magnitudes
  double count = 0;
  double sum = 0;
  double magnitudes = 0;
  double squares = 0;
  double partial_squares = 0;
  float rounded = 0;
  double drift = 0;

  double operator()(double term) {
    sum += term;
    rounded = static_cast<float>(rounded + term);
    if (term != 0) {
      ++count;
      magnitudes += std::abs(term);
      squares += term * term;
      partial_squares += sum * sum;
      if (std::isfinite(rounded)) drift = std::max(drift, std::abs(rounded - sum) * 0x1p24);
    }
    if (count < 2 || magnitudes < exact_below) return 0;
    const double in_turn = accumulate * std::max(std::sqrt(partial_squares / 3), drift / 4);
    return std::max(unordered_sigma(squares, count, sum, accumulate), in_turn) +
           store * std::abs(sum);
  }
};

/// Each factor adds a relative error. Small products of whole numbers have none.
struct RunningProductSigma {
  double accumulate;
  double store;
  double count = 0;
  double size = 1;
  bool is_whole = true;
  float rounded = 1;
  double drift = 0;  // relative: equal factors near 1 round the same way many times over

  double operator()(double factor) {
    ++count;
    size *= std::abs(factor);
    is_whole = is_whole && factor == std::trunc(factor);
    rounded = static_cast<float>(rounded * std::abs(factor));
    if (!std::isnormal(rounded)) rounded = NAN;  // past its range, the loop says nothing more
    if (!std::isnan(rounded)) drift = std::max(drift, std::abs(rounded / size - 1) * 0x1p24);
    if (is_whole && size * store < 1) return 0;
    return size * (accumulate * std::max(std::sqrt(count / 3), drift / 4) + store);
  }
};

}  // namespace

std::string Cumulative::attributes() const {
  return fmt::format("{}, axis={}{}{}", is_product ? "product" : "sum", axis,
                     exclusive ? ", exclusive" : "", reverse ? ", reverse" : "");
}

Type Cumulative::infer(Operands in) const {
  const Type& x = in[0];
  require(x.dtype != DType::string, "cannot accumulate {}", x);
  if (x.shape.has_rank()) normalize_axis(axis, x.rank());
  return {compute_type(x.dtype), x.shape};
}

Tensor Cumulative::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  const DType dtype = call.out[0].dtype;
  if (is_float(dtype) && suits_strips(x, axis)) {
    Tensor y = call.allocate();
    for_each_strip(x, axis, [&](const Strip& strip) { scan_strip(*this, x, strip, y); });
    return y;
  }
  if (is_float(dtype)) {
    if (is_product)
      return scanned(*this, x, dtype, 1, [y = 1.0](double a) mutable { return y *= a; });
    return scanned(*this, x, dtype, 0, [y = -0.0](double a) mutable { return y += a; });
  }
  const Rows rows(x, {axis});
  std::vector<int64_t> values = rows.elements().ints();
  const int64_t empty = is_product ? 1 : 0;
  scan(*this, std::span(values), rows.length(), empty,
       [this, y = static_cast<uint64_t>(empty)](uint64_t a) mutable {
         y = is_product ? y * a : y + a;
         return static_cast<int64_t>(y);
       });
  return rows.restore(Tensor::from_ints(dtype, rows.elements().dims(), values));
}

Tensor Cumulative::noise(const Call& call, const Tensor& /*y*/, const Noise& target) const {
  const Tensor& x = call.in[0];
  if (is_product) {
    return scanned(*this, x, DType::f64, 0, RunningProductSigma{target.accumulate, target.store});
  }
  const int bits = significand_bits(target.type);
  const double exact_below = target.then_scaled ? 0 : std::ldexp(common_grid(x, bits), bits);
  return scanned(*this, x, DType::f64, 0,
                 RunningSumSigma{target.accumulate, target.store, exact_below});
}

Tensor Cumulative::undefined(const Call& /*call*/, const Tensor& y) const {
  if (!is_float(y.dtype())) return {};
  const double smallest = is_product ? smallest_normal(y.dtype()) : 0;
  const auto is_back_in_range = [smallest, has_left = false](double result) mutable {
    const bool is_in_range = std::isfinite(result) && std::abs(result) >= smallest;
    has_left = has_left || !is_in_range;
    return has_left && is_in_range ? 1.0 : 0.0;
  };
  const Cumulative inclusive{.axis = axis, .reverse = reverse};
  return unless_empty(scanned(inclusive, y, DType::boolean, 0, is_back_in_range));
}

}  // namespace assay
