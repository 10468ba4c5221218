#include "kernels/fixed/fixed_softmax.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/blocks.h"
#include "kernels/fixed/curves.h"
#include "kernels/reduction/rows.h"
#include "kernels/vector_math.h"

namespace assay::fixed {
namespace {

/// These rewrite a row, from distances to the zero point to steps of the result.
using ExactRow = std::function<void(std::span<int64_t>)>;
using RealRow = std::function<void(std::span<double>)>;

template <class Number>
Tensor map_last_axis(const Tensor& x, DType dtype, const Affine& from, const Bounded& to,
                     const std::function<void(std::span<Number>)>& change) {
  if (x.size() == 0) return Tensor::allocate(dtype, x.dims());
  const Rows rows(x, {x.rank() - 1});
  return rows.map(dtype, [&](std::span<double> some) {
    std::vector<Number> row(rows.length());
    for (; !some.empty(); some = some.subspan(row.size())) {
      for (size_t i = 0; i < row.size(); ++i)
        row[i] = static_cast<Number>(some[i]) - static_cast<Number>(from.zero_point);
      change(row);
      for (size_t i = 0; i < row.size(); ++i) some[i] = static_cast<double>(to.place(row[i]));
    }
  });
}

/// The slack is `relative` to the result and `absolute`, in steps, both for each term of a row.
Rounded by_rows(std::string_view name, const Affine& from, const Bounded& to,
                const std::function<ExactRow(Rounding)>& exact, const RealRow& real,
                double relative, double absolute) {
  const auto type = [=](Operands in) {
    require(in[0].dtype == from.dtype && is_integer(from.dtype) && bit_width(from.dtype) <= 16 &&
                in[0].rank() > 0,
            "{} does not hold quantized rows", in[0]);
    return Type{to.dtype, in[0].shape};
  };
  const auto ideal = [=](const Call& call) {
    const Tensor values = map_last_axis(call.in[0], DType::f64, from, to, real);
    const auto terms = static_cast<double>(values.dim(-1) + 4);
    const auto slack = [&](double q) {
      return terms * (relative * std::abs(q - static_cast<double>(to.zero_point)) + absolute);
    };
    return Ideal{values, map_elements(DType::f64, slack, values)};
  };
  return {name, type,
          [=](const Call& call, Rounding rounding) {
            return map_last_axis(call.in[0], to.dtype, from, to, exact(rounding));
          },
          ideal};
}

template <class Number>
void subtract_largest(std::span<Number> row) {
  const Number largest = *std::ranges::max_element(row);
  for (Number& x : row) x -= largest;
}

/// exp(gain·difference) for the differences of 8-bit numbers. The exponents have 5 integer bits,
/// and differences too large for that count for nothing.
struct Exponentials {
  Exponentials(double gain, Rounding rounding)
      : by(multiplier_of(
            std::clamp(gain * 0x1p26, 0.0, rounding == Rounding::once ? 0x1p30 - 1 : 0x1p31 - 1))),
        least(-nearest_away(std::floor(std::ldexp(31, 26 - by.shift)))) {
    for (int difference = 0; difference > -256 && difference >= least; --difference) {
      exponents[-difference] = scale(difference, by, rounding);
      values[-difference] = exp_of_negative(exponents[-difference], 5);
    }
  }

  /// With 12 integer bits.
  int64_t sum(std::span<const int64_t> differences) const {
    int64_t total = 0;
    for (const int64_t difference : differences) total += shift_half_away(values[-difference], 12);
    return saturate(total);
  }

  Multiplier by;
  int64_t least;
  std::array<int64_t, 256> exponents{};
  std::array<int64_t, 256> values{};
};

ExactRow softmax_of_bytes(double gain, const Bounded& to, Rounding rounding) {
  return [=, exp = Exponentials(gain, rounding)](std::span<int64_t> row) {
    subtract_largest(row);
    const Multiplier inverse = reciprocal(exp.sum(row), 12);
    const int shift = 31 - bit_width(to.dtype) - inverse.shift;
    for (int64_t& x : row) {
      x = shift_half_away(high_product(inverse.significand, exp.values[-x]), shift) + to.low -
          to.zero_point;
    }
  };
}

/// What runs beside XNNPACK, which leaves the quantized softmax to the built-in kernels.
ExactRow softmax_in_float(float gain, const Bounded& to) {
  std::array<float, 256> exp{};
  for (int i = 0; i < 256; ++i) {
    exp[i] = static_cast<float>(vm::apply(vm::Function::exp, -gain * static_cast<float>(i)));
  }
  return [=](std::span<int64_t> row) {
    subtract_largest(row);
    float sum = 0;
    for (const int64_t x : row) sum += exp[-x];
    for (int64_t& x : row) x = nearest_away(exp[-x] * (1 / (sum * to.scale)));
  };
}

/// From two tables: exp on [-10, 0], and 1 / (1 + x) on [0, 1].
ExactRow softmax_of_int16(float gain, Rounding rounding) {
  const auto exp =
      Interpolated::of<double>([](double x) { return vm::apply(vm::Function::exp, x); },
                               {10.0 / 65535, INT16_MAX}, {2.0 / 65535, 0});
  const auto inverse = Interpolated::of<double>([](double x) { return 1 / (1 + x); },
                                                {1.0 / 65535, INT16_MIN}, {2.0 / 65535, 0});
  return [=, by = multiplier_of(gain / (10.0 / 65535))](std::span<int64_t> row) {
    subtract_largest(row);
    for (int64_t& x : row) x = exp(saturate(scale(x, by, rounding) + INT16_MAX, 16));
    const int64_t sum = std::clamp<int64_t>(std::reduce(row.begin(), row.end()), 1, INT32_MAX);
    const int zeros = std::countl_zero(static_cast<uint32_t>(sum));
    const int64_t factor = inverse(saturate(shift_half_up(sum << (zeros - 1), 14) - (3 << 15), 16));
    for (int64_t& x : row) x = shift_half_up(x * factor, 31 - zeros);
  };
}

/// Leaves the exponents in `row`, and gives the logarithm of the sum of their exponentials.
double log_sum_exp(std::span<double> row, double gain) {
  for (double& x : row) x *= gain;
  subtract_largest(row);
  std::vector<double> terms(row.size());
  vm::apply(vm::Function::exp, row, terms);
  return vm::apply(vm::Function::log, std::accumulate(terms.begin(), terms.end(), 0.0));
}

// Each term of a sum with 12 integer bits is rounded by this much, and the sum is at least 1.
constexpr double kTermError = 0x1p-20;

}  // namespace

Rounded softmax(float beta, const Affine& from, const Bounded& to) {
  const auto exact = [=](Rounding rounding) {
    if (from.dtype == DType::i16) return softmax_of_int16(from.scale * beta, rounding);
    require(bit_width(from.dtype) == 8, "it takes 8 bits or int16, not {}", from.dtype);
    if (rounding == Rounding::xnnpack) return softmax_in_float(from.scale * beta, to);
    return softmax_of_bytes(double{beta} * from.scale, to, rounding);
  };
  const auto real = [=](std::span<double> row) {
    const double log_sum = log_sum_exp(row, double{beta} * from.scale);
    for (double& x : row) x -= log_sum;
    vm::apply(vm::Function::exp, row, row);
    for (double& x : row) x /= to.scale;
  };
  return by_rows("softmax", from, to, exact, real, kTermError, 0);
}

Rounded log_softmax(const Affine& from, const Bounded& to) {
  require(bit_width(from.dtype) == 8, "it takes 8 bits, not {}", from.dtype);
  const auto exact = [=](Rounding rounding) -> ExactRow {
    const Exponentials exp(from.scale, rounding);
    const Multiplier back = multiplier_of(std::ldexp(1.0 / exp.by.significand, 31 - exp.by.shift));
    return [=](std::span<int64_t> row) {
      subtract_largest(row);
      const int64_t log_sum = log_of_sum(exp.sum(row));
      const int64_t too_low = std::max(exp.least - 1, scale(log_sum + INT32_MIN, back, rounding));
      for (int64_t& x : row) {
        x = x > too_low ? shift_half_away(exp.exponents[-x] - log_sum, 22) + to.high - to.zero_point
                        : INT32_MIN;
      }
    };
  };
  const auto real = [=](std::span<double> row) {
    const double log_sum = log_sum_exp(row, from.scale);
    for (double& x : row) x = (x - log_sum) / to.scale;
  };
  return by_rows("log_softmax", from, to, exact, real, kScaleError, kTermError / to.scale);
}

Rounded l2_normalize(const Affine& from, const Bounded& to) {
  require(bit_width(from.dtype) == 8, "it takes 8 bits, not {}", from.dtype);
  const auto exact = [=](Rounding rounding) -> ExactRow {
    return [=](std::span<int64_t> row) {
      const Multiplier by =
          inverse_sqrt(std::inner_product(row.begin(), row.end(), row.begin(), int64_t{0}));
      for (int64_t& x : row) {
        x = from.dtype == DType::u8 ? scale(128 * x, by, rounding)
                                    : scale(x, {by.significand, by.shift + 7}, rounding);
      }
    };
  };
  const auto real = [=](std::span<double> row) {
    const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (double& x : row) x /= std::max(norm, 1.0) * to.scale;
  };
  return by_rows("l2_normalize", from, to, exact, real, kScaleError, 0);
}

Rounded running_product(const Dims& axes, bool keep_axes, const Affine& from, const Bounded& to) {
  const auto type = [=](Operands in) {
    require(in[0].dtype == from.dtype && is_integer(from.dtype) && bit_width(from.dtype) <= 16,
            "{} is not quantized", in[0]);
    return Type{to.dtype, reduced_shape(in[0].shape, axes, keep_axes)};
  };
  // Each factor takes an equal share of the result's scale.
  const auto share = [=](const Rows& rows) {
    const double count = std::max<double>(static_cast<double>(rows.length()), 1);
    return from.scale / vm::apply(vm::Operation::pow, to.scale, 1 / count);
  };
  const auto exact = [=](const Call& call, Rounding) {
    const Rows rows(call.in[0], axes);
    const Multiplier by = multiplier_of(share(rows));
    return rows.reduce(to.dtype, call.out[0].dims(), [&](std::span<double> row) {
      if (row.empty()) return static_cast<double>(to.place(nearest_away(1 / to.scale)));
      const auto factor = [&](size_t i) { return static_cast<int64_t>(row[i]) - from.zero_point; };
      int64_t result = factor(0);
      for (size_t i = 1; i < row.size(); ++i) result = scale_wide(result * factor(i), by);
      return static_cast<double>(to.place(scale_wide(result, by)));
    });
  };
  const auto ideal = [=](const Call& call) {
    const Rows rows(call.in[0], axes);
    const Dims& dims = call.out[0].dims();
    const auto zero = static_cast<double>(from.zero_point);
    const double multiplier = share(rows);
    const auto real = [&](std::span<double> row) {
      double result = 1 / double{to.scale};
      for (const double q : row) result *= (q - zero) * from.scale;
      return to.place(result);
    };
    // Every partial product is rounded, with a 16-bit multiplier, and later factors scale that.
    const auto slack = [&](std::span<double> row) {
      double size = row.empty() ? 0 : std::abs(row[0] - zero);
      double error = 0;
      for (size_t i = 1; i < row.size(); ++i) {
        const double factor = std::abs(row[i] - zero) * multiplier;
        size *= factor;
        error = error * factor + 0.5 + 0x1p-15 * size;
      }
      return (error + 0x1p-15 * size) * multiplier;
    };
    return Ideal{rows.reduce(DType::f64, dims, real), rows.reduce(DType::f64, dims, slack)};
  };
  return {"product", type, exact, ideal};
}

}  // namespace assay::fixed
