#include "kernels/elementwise/unary.h"

#include <Eigen/Core>
#include <cmath>
#include <numbers>

#include "kernels/blocks.h"
#include "kernels/elementwise/exact.h"
#include "kernels/elementwise/floats.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

using F = vm::Function;
using Block = Eigen::Array<double, Eigen::Dynamic, 1, 0, kBlockSize>;
using X = const Eigen::Map<const Eigen::ArrayXd>&;
using Y = Eigen::Map<Eigen::ArrayXd>&;
using P = const Unary&;

Block of(F function, Block x) {
  vm::apply(function, vm::In(x.data(), x.size()), vm::Out(x.data(), x.size()));
  return x;
}

template <F kFunction>
void library(X x, Y y, P) {
  vm::apply(kFunction, vm::In(x.data(), x.size()), vm::Out(y.data(), y.size()));
}

inline Block logistic(const Block& x) { return 1 / (1 + of(F::exp, -x)); }
Block softplus(const Block& x) { return of(F::relu, x) + of(F::log1p, of(F::exp, -x.abs())); }
Block ramp(const Block& x) { return (x < 0).select(0, (x > 1).select(1, x)); }

// Sigma in units of the roundoff u. A library function gets 2·|y|, and fast versions bound only
// the absolute error, which is the second term. With these, onnxruntime, OpenVINO, TVM and LiteRT
// score at most 4.1, and a result that went through float16 at least 430.
using Allowance = double (*)(double x, double y, P);
double one_rounding(double, double y, P) { return std::abs(y); }
double relative(double, double y, P) { return 2 * std::abs(y); }
double plus_one(double, double y, P) { return 2 * std::abs(y) + 1; }
double plus_x(double x, double y, P) { return 2 * std::abs(y) + std::abs(x); }
double plus_one_and_x(double x, double y, P) { return 2 * std::abs(y) + 1 + std::abs(x); }
double plus_two_x(double x, double y, P) { return 2 * std::abs(y) + 2 * std::abs(x); }
double below_zero(double x, double y, P p) {
  return x < 0 ? 2 * std::abs(y) + std::abs(p.alpha) : 0;
}

enum class Kind : uint8_t { smooth, step, ordering };

struct UnaryRow {
  Function function;
  std::string_view name;
  void (*real)(X, Y, P);
  Allowance allowance = nullptr;  // none: the result is exact
  Kind kind = Kind::smooth;
  int64_t (*integer)(int64_t, DType) = nullptr;
};

int64_t negated(int64_t x, DType) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }
int64_t unchanged(int64_t x, DType) { return x; }
bool is_negative(int64_t x, DType type) { return x < 0 && is_signed(type); }

// clang-format off
constexpr UnaryRow kUnaryRows[] = {
  {Function::negate, "negate", [](X x, Y y, P) { y = -x; }, nullptr, Kind::smooth, negated},
  {Function::abs, "abs", [](X x, Y y, P) { y = x.abs(); }, nullptr, Kind::smooth,
   [](int64_t x, DType t) { return is_negative(x, t) ? negated(x, t) : x; }},
  {Function::sign, "sign", [](X x, Y y, P) { y = (x > 0).select(1, (x < 0).select(-1, x)); }, nullptr, Kind::step,
   [](int64_t x, DType t) -> int64_t { return is_negative(x, t) ? -1 : x != 0; }},
  {Function::bit_not, "bit_not", nullptr, nullptr, Kind::smooth,
   [](int64_t x, DType t) { return t == DType::boolean ? x ^ 1 : ~x; }},
  {Function::floor, "floor", library<F::floor>, nullptr, Kind::step, unchanged},
  {Function::ceil, "ceil", library<F::ceil>, nullptr, Kind::step, unchanged},
  {Function::trunc, "trunc", library<F::trunc>, nullptr, Kind::step, unchanged},
  {Function::round_even, "round_even", library<F::round_even>, nullptr, Kind::step, unchanged},
  // The largest double below one half, so that 0.49999999999999994 does not round up.
  {Function::round_away, "round_away",
   [](X x, Y y, P) { y = of(F::trunc, (x < 0).select(x - 0x1.fffffffffffffp-2, x + 0x1.fffffffffffffp-2)); },
   nullptr, Kind::step, unchanged},

  {Function::reciprocal, "reciprocal", [](X x, Y y, P) { y = 1 / x; }, one_rounding},
  {Function::sqrt, "sqrt", library<F::sqrt>, one_rounding},
  {Function::rsqrt, "rsqrt", [](X x, Y y, P) { y = 1 / of(F::sqrt, x); }, relative},
  {Function::exp, "exp", library<F::exp>, relative},
  {Function::expm1, "expm1", library<F::expm1>, plus_one},
  {Function::log, "log", library<F::log>, plus_one},
  {Function::log1p, "log1p", library<F::log1p>, plus_one},
  {Function::erf, "erf", library<F::erf>, [](double, double y, P) { return 2 * std::abs(y) + 4; }},

  {Function::sin, "sin", library<F::sin>, plus_one_and_x},
  {Function::cos, "cos", library<F::cos>, plus_one_and_x},
  {Function::tan, "tan", library<F::tan>,
   [](double x, double y, P) { return 2 * std::abs(y) + std::abs(x) * (1 + y * y); }},
  {Function::asin, "asin", library<F::asin>, relative},
  {Function::acos, "acos", library<F::acos>, relative},
  {Function::atan, "atan", library<F::atan>, relative},
  {Function::sinh, "sinh", library<F::sinh>, plus_one},
  {Function::cosh, "cosh", library<F::cosh>, relative},
  {Function::tanh, "tanh", library<F::tanh>, plus_one},
  {Function::asinh, "asinh", library<F::asinh>, plus_one},
  {Function::acosh, "acosh", library<F::acosh>, relative},
  {Function::atanh, "atanh", library<F::atanh>, plus_one},

  {Function::relu, "relu", library<F::relu>, nullptr, Kind::ordering,
   [](int64_t x, DType t) { return is_negative(x, t) ? 0 : x; }},
  {Function::elu, "elu", [](X x, Y y, P p) { y = (x < 0).select(p.alpha * of(F::expm1, x), x); }, below_zero},
  {Function::celu, "celu",
   [](X x, Y y, P p) { y = (x < 0).select(p.alpha * of(F::expm1, x / p.alpha), x); }, below_zero},
  {Function::sigmoid, "sigmoid", [](X x, Y y, P) { y = logistic(x); }, plus_one},
  {Function::hard_sigmoid, "hard_sigmoid", [](X x, Y y, P p) { y = ramp(p.alpha * x + p.beta); },
   [](double x, double y, P p) { return std::abs(p.alpha * x + p.beta - 0.5) > 1 ? 0 : 2 * y + std::abs(p.beta); },
   Kind::ordering},
  {Function::hard_swish, "hard_swish", [](X x, Y y, P) { y = x * ramp(x / 6 + 0.5); }, plus_x},
  {Function::swish, "swish", [](X x, Y y, P p) { y = x * logistic(p.alpha * x); }, plus_x},
  {Function::softplus, "softplus", [](X x, Y y, P) { y = softplus(x); }, plus_one_and_x},
  {Function::softsign, "softsign", [](X x, Y y, P) { y = x / (1 + x.abs()); }, relative},
  {Function::mish, "mish", [](X x, Y y, P) { y = x * of(F::tanh, softplus(x)); },
   [](double x, double y, P) { return 2 * std::abs(y) + std::abs(x) * (x < 0 ? 1 - x : 1); }},
  // 1 + erf and 1 + tanh would cancel below zero.
  {Function::gelu, "gelu", [](X x, Y y, P) { y = x / 2 * of(F::erfc, x / -std::numbers::sqrt2); }, plus_two_x},
  {Function::gelu_tanh, "gelu_tanh",
   [](X x, Y y, P) { y = x * logistic(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x.cube())); },
   plus_two_x},
};
// clang-format on

constexpr bool unary_rows_follow_the_enum() {
  for (size_t i = 0; i < std::size(kUnaryRows); ++i) {
    if (static_cast<size_t>(kUnaryRows[i].function) != i) return false;
  }
  return kUnaryRows[std::size(kUnaryRows) - 1].function == Function::gelu_tanh;
}
static_assert(unary_rows_follow_the_enum());

const UnaryRow& row_of(const Unary& op) { return kUnaryRows[static_cast<size_t>(op.function)]; }

void compute_block(const Unary& op, const RealBlocks& blocks) {
  Eigen::Map<Eigen::ArrayXd> y(blocks.out.data(), std::ssize(blocks.out));
  row_of(op).real({blocks.in[0].data(), y.size()}, y, op);
}

}  // namespace

std::string Unary::attributes() const {
  if (alpha == 1 && beta == 0) return std::string(row_of(*this).name);
  return fmt::format("{}, alpha={:.7g}, beta={:.7g}", row_of(*this).name, alpha, beta);
}

Traits Unary::traits() const {
  return {.arithmetic = true, .elementwise = true, .step = row_of(*this).kind == Kind::step};
}

Type Unary::infer(Operands in) const {
  const Type& x = in[0];
  const UnaryRow& row = row_of(*this);
  const bool is_whole = is_integer(x.dtype) || x.dtype == DType::boolean;
  require(is_float(x.dtype) ? row.real != nullptr : is_whole && row.integer != nullptr,
          "{} is not defined on {}", row.name, x);
  return {compute_type(x.dtype), x.shape};
}

Tensor Unary::eval(const Call& call) const {
  const Type& y = call.out[0];
  if (function == Function::relu) {
    static const Tensor kZero = Tensor::scalar(DType::f32, 0);
    if (Tensor result = in_float32(vm::Operation::max, kZero, call.in[0], y)) return result;
  }
  if (is_float(y.dtype)) {
    return map_reals(
        call.in, y.dtype, y.dims(), [&](const RealBlocks& blocks) { compute_block(*this, blocks); },
        row_of(*this).allowance != nullptr ? 8 : 1);
  }
  return map_integers(call.in, y.dtype, y.dims(), [&](const IntegerBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      blocks.out[i] = row_of(*this).integer(blocks.in[0][i], y.dtype);
    }
  });
}

Tensor Unary::noise(const Call& call, const Tensor& y, const Noise& target) const {
  const Allowance allowance = row_of(*this).allowance;
  if (allowance == nullptr) return {};
  // Runtimes approximate even these two with a Newton step, except when they fold constants.
  if (allowance == one_rounding && target.on_constants &&
      all_exact(call, target, [&](const RealBlocks& blocks) { compute_block(*this, blocks); })) {
    return {};
  }
  const auto sigma = [&](double operand, double result) {
    return target.store * allowance(operand, result, *this);
  };
  return map_elements(DType::f64, sigma, call.in[0], y);
}

Tensor Unary::undefined(const Call& call, const Tensor&) const {
  const bool orders = row_of(*this).kind == Kind::ordering || function == Function::sign;
  return orders ? nan_mask(call.in[0]) : Tensor();
}

}  // namespace assay
