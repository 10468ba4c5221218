#include <cmath>

#include "kernels/blocks.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/unary.h"
#include "tests/support/ops.h"

namespace assay {
namespace {

using namespace test;  // NOLINT(google-build-using-namespace)

struct LibraryCase {
  Function function;
  long double (*exact)(long double);
  float (*honest)(float);
  double mean = 0;
  double deviation = 2;
};

// The same formula in long double, as the expected value, and in float, as an honest runtime.
#define IN_BOTH(formula) \
  [](long double x) -> long double { return formula; }, [](float x) -> float { return formula; }

const LibraryCase kLibraryCases[] = {
    {Function::reciprocal, IN_BOTH(1 / x)},
    {Function::sqrt, IN_BOTH(std::sqrt(x)), 8},
    {Function::rsqrt, IN_BOTH(1 / std::sqrt(x)), 8},
    {Function::exp, IN_BOTH(std::exp(x))},
    {Function::expm1, IN_BOTH(std::expm1(x))},
    {Function::log, IN_BOTH(std::log(x)), 8},
    {Function::log1p, IN_BOTH(std::log1p(x)), 8},
    {Function::erf, IN_BOTH(std::erf(x))},
    {Function::erf, IN_BOTH(std::erf(x)), 0.1, 0.1},
    {Function::sin, IN_BOTH(std::sin(x))},
    {Function::cos, IN_BOTH(std::cos(x))},
    {Function::tan, IN_BOTH(std::tan(x))},
    {Function::asin, IN_BOTH(std::asin(x)), 0, 0.28},
    {Function::acos, IN_BOTH(std::acos(x)), 0, 0.28},
    {Function::atan, IN_BOTH(std::atan(x))},
    {Function::sinh, IN_BOTH(std::sinh(x))},
    {Function::cosh, IN_BOTH(std::cosh(x))},
    {Function::tanh, IN_BOTH(std::tanh(x))},
    {Function::asinh, IN_BOTH(std::asinh(x))},
    {Function::acosh, IN_BOTH(std::acosh(x)), 9},
    {Function::atanh, IN_BOTH(std::atanh(x)), 0, 0.28},
    {Function::elu, IN_BOTH(x < 0 ? std::expm1(x) : x)},
    {Function::celu, IN_BOTH(x < 0 ? std::expm1(x) : x)},
    {Function::sigmoid, IN_BOTH(1 / (1 + std::exp(-x)))},
    {Function::hard_sigmoid, IN_BOTH(x < 0 ? 0 : (x > 1 ? 1 : x))},
    {Function::hard_swish, IN_BOTH(x < -3 ? 0 : (x > 3 ? x : x * (x + 3) / 6)), 2, 1},
    {Function::swish, IN_BOTH(x / (1 + std::exp(-x)))},
    {Function::softplus, IN_BOTH(std::log1p(std::exp(x)))},
    {Function::softsign, IN_BOTH(x / (1 + std::abs(x)))},
    {Function::mish, IN_BOTH(x* std::tanh(std::log1p(std::exp(x))))},
    {Function::gelu, IN_BOTH(x / 2 * std::erfc(-x / std::sqrt(decltype(x){2}))), 0, 2.5},
    {Function::gelu_tanh,
     IN_BOTH(x / (1 + std::exp(-1.59576912160573071176L * (x + 0.044715L * x * x * x)))), 0, 1},
};

Tensor each_of(const Tensor& x, const std::function<double(double)>& function) {
  std::vector<double> values = x.doubles();
  for (double& value : values) value = function(value);
  return f32(x.dims(), values);
}

TEST(Unary, IsAccurateInDouble) {
  for (const LibraryCase& c : kLibraryCases) {
    const OpPtr op = make_op(Unary{c.function});
    const Tensor x = random_tensor({3001}, 1, c.mean, c.deviation, DType::f64);
    const Tensor y = evaluate(op, {x}, DType::f64);
    // The two GELUs round an argument that their tails magnify.
    const double ulps = c.function >= Function::gelu ? 100 : 4;
    for (int64_t i = 0; i < x.size(); ++i) {
      const auto exact = static_cast<double>(c.exact(x.at(i)));
      ASSERT_NEAR(y.at(i), exact, ulps * 0x1p-52 * std::abs(exact))
          << op->attributes() << " of " << x.at(i);
    }
    EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(op, {x}, DType::f64); }))
        << op->attributes();
  }
}

TEST(Unary, NoisePassesFloat32AndFailsFloat16) {
  for (const LibraryCase& c : kLibraryCases) {
    const OpPtr op = make_op(Unary{c.function});
    const Tensor x = random_tensor({2000}, 2, c.mean, c.deviation);
    const Tensor honest = each_of(x, [&](double v) { return c.honest(static_cast<float>(v)); });
    EXPECT_LT(worst_score(op, {x}, honest), 4) << op->attributes();
    EXPECT_GT(worst_score(op, {x}, through(DType::f16, honest)), 400) << op->attributes();
  }
}

TEST(Unary, SpecialValuesGiveTheSameBitsEverywhere) {
  const Tensor x = f32(
      {13}, {0, -0.0, NAN, -NAN, HUGE_VAL, -HUGE_VAL, 3e38, -3e38, 1e-42, -0.3, 0.5, -2.5, 100});
  for (int f = 0; f <= static_cast<int>(Function::gelu_tanh); ++f) {
    if (static_cast<Function>(f) == Function::bit_not) continue;
    const OpPtr op = make_op(Unary{static_cast<Function>(f)});
    EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(op, {x}); })) << op->attributes();
  }
}

TEST(Unary, HandlesTheEndsOfItsRange) {
  const struct {
    const char* why;
    Function function;
    double x, expected;
  } cases[] = {
      {"log(1 + exp(x)) would overflow", Function::softplus, 1000, 1000},
      {"exp(x) / (1 + exp(x)) would be NaN", Function::sigmoid, 1e30, 1},
      {"the table ends here", Function::erf, -HUGE_VAL, -1},
      {"NaN is not a table index", Function::erf, NAN, NAN},
      {"a tie goes to the even neighbour", Function::round_even, 2.5, 2},
      {"a tie goes away from zero", Function::round_away, -2.5, -3},
      {"adding a half would round this up", Function::round_away, 0.49999999999999994, 0},
  };
  for (const auto& c : cases) {
    const Tensor y = evaluate(make_op(Unary{c.function}), {Tensor::scalar(DType::f64, c.x)});
    EXPECT_TRUE(holds(y, {}, {c.expected})) << c.why;
  }
}

TEST(Binary, BroadcastsAcrossBlockBoundaries) {
  const Tensor y =
      evaluate(make_op(Binary{Operation::subtract}), {counting({7, 1, 101}), counting({13, 1})});
  std::vector<double> expected;
  for (int i = 0; i < 7; ++i) {
    for (int j = 0; j < 13; ++j) {
      for (int k = 0; k < 101; ++k) expected.push_back(i * 101 + k - j);
    }
  }
  EXPECT_TRUE(holds(y, {7, 13, 101}, expected));
}

TEST(Binary, IntegersWrapAndDivideAsStated) {
  const struct {
    const char* why;
    Operation operation;
    DType type;
    int64_t a, b, expected;
  } cases[] = {
      {"wraps to its width", Operation::add, DType::i8, 100, 100, -56},
      {"truncates", Operation::divide, DType::i32, -7, 2, -3},
      {"floors", Operation::floor_divide, DType::i32, -7, 2, -4},
      {"has the dividend's sign", Operation::remainder, DType::i32, -7, 2, -1},
      {"has the divisor's sign", Operation::floor_remainder, DType::i32, -7, 2, 1},
      {"does not trap", Operation::divide, DType::i64, INT64_MIN, -1, INT64_MIN},
      {"is unsigned", Operation::divide, DType::u64, -2, 2, INT64_MAX},
      {"is unsigned too", Operation::max, DType::u64, -1, 5, -1},
      {"is exact past 2^53", Operation::pow, DType::i64, 3, 39, 4052555153018976267},
  };
  for (const auto& c : cases) {
    const Tensors in{Tensor::from_ints(c.type, {}, {c.a}), Tensor::from_ints(c.type, {}, {c.b})};
    EXPECT_EQ(evaluate(make_op(Binary{c.operation}), in).int_at(0), c.expected) << c.why;
  }
}

TEST(Binary, NoisePassesFloat32AndFailsFloat16) {
  const struct {
    Operation operation;
    float (*honest)(float, float);
  } cases[] = {
      {Operation::add, [](float a, float b) { return a + b; }},
      {Operation::subtract, [](float a, float b) { return (a * 3 - b * 3) / 3; }},
      {Operation::multiply, [](float a, float b) { return a * b; }},
      {Operation::divide, [](float a, float b) { return a * (1 / b); }},
      {Operation::pow, [](float a, float b) { return std::exp(b * std::log(a)); }},
      {Operation::atan2, [](float a, float b) { return std::atan2(a, b); }},
  };
  const Tensors in{random_tensor({2000}, 3, 4), random_tensor({2000}, 4)};
  for (const auto& c : cases) {
    const OpPtr op = make_op(Binary{c.operation});
    int64_t i = 0;
    const Tensor honest = each_of(in[0], [&](double a) {
      return c.honest(static_cast<float>(a), static_cast<float>(in[1].at(i++)));
    });
    EXPECT_LT(worst_score(op, in, honest), 4) << op->attributes();
    EXPECT_GT(worst_score(op, in, through(DType::f16, honest)), 400) << op->attributes();
  }
}

TEST(Binary, ExactResultsHaveNoNoise) {
  const struct {
    const char* why;
    Operation operation;
    double a, b;
    Noise target;
    bool is_exact;
  } cases[] = {
      {"sizes stay exact", Operation::multiply, 14, 3, {}, true},
      {"this product rounds", Operation::multiply, 14, 0.3, {}, false},
      {"a reciprocal of 3 rounds", Operation::divide, 6, 3, {}, false},
      {"but not in a folded constant", Operation::divide, 6, 3, {.on_constants = true}, true},
      {"nor a reciprocal of 4", Operation::divide, 6, 4, {}, true},
      {"a later scale rounds the terms",
       Operation::subtract,
       129,
       127,
       {.then_scaled = true},
       false},
      {"but not those of 1 - mask", Operation::subtract, 1, 1, {.then_scaled = true}, true},
  };
  for (const auto& c : cases) {
    const OpPtr op = make_op(Binary{c.operation});
    const Tensors in{f32({}, {c.a}), f32({}, {c.b})};
    const Types out{{DType::f32, Dims()}};
    EXPECT_EQ(!op->noise({in, out}, evaluate(op, in), c.target), c.is_exact) << c.why;
  }
}

TEST(MultiplyAdd, NoiseCoversAFoldedMeanButNotADroppedBias) {
  const Tensor x = random_tensor({2000}, 5, 40);
  const float gain = 1.7F;
  const float bias = 0.01F;
  const float mean = 40.1F;
  const OpPtr op = make_op(MultiplyAdd{});
  const Tensors in{x, f32({}, {gain}), f32({}, {bias}), f32({}, {mean})};
  const auto folded = [&](float shift) {
    return each_of(x,
                   [&](double v) { return static_cast<float>(v) * gain + (shift - mean * gain); });
  };
  EXPECT_LT(worst_score(op, in, folded(bias)), 2);
  EXPECT_GT(worst_score(op, in, folded(0)), 400);

  const Tensors plain(in.begin(), in.end() - 1);
  const Tensor honest = each_of(x, [&](double v) { return static_cast<float>(v) * gain + bias; });
  EXPECT_LT(worst_score(op, plain, honest), 2);
  EXPECT_GT(worst_score(op, plain, through(DType::f16, honest)), 400);
}

TEST(Elementwise, MarksWhatIsUndefined) {
  const auto marks = [](const OpPtr& op, const Tensors& in) {
    const Tensor y = evaluate(op, in);
    const Types out{Type::of(y)};
    return op->undefined({in, out}, y);
  };
  EXPECT_TRUE(holds(marks(make_op(Binary{Operation::divide}), {i64({}, {4}), i64({2}, {2, 0})}),
                    {2}, {0, 1}));
  EXPECT_TRUE(holds(marks(make_op(Convert{DType::i8}), {f32({4}, {-128.9, 127.9, 128, NAN})}), {4},
                    {0, 0, 1, 1}));
  EXPECT_FALSE(marks(make_op(Binary{Operation::divide}), {f32({}, {4}), f32({}, {0})}));
}

TEST(Binary, Float32HasTheBitsOfDoublesRoundedOnce) {
  Tensor whole = random_tensor({3, 7, 61}, 1);
  const float specials[] = {0.0F, -0.0F, NAN, -NAN, INFINITY, -INFINITY, 1e-42F, 3e38F};
  std::ranges::copy(specials, whole.as_mutable<float>().begin());
  const Tensor others[] = {whole,
                           random_tensor({3, 7, 61}, 2),
                           random_tensor({1, 7, 61}, 3),
                           random_tensor({61}, 4),
                           random_tensor({7, 1}, 5),
                           f32({}, {0}),
                           f32({1}, {3e38})};
  for (const Operation operation : {Operation::add, Operation::subtract, Operation::multiply,
                                    Operation::divide, Operation::max, Operation::min}) {
    const OpPtr op = make_op(Binary{operation});
    for (const Tensor& other : others) {
      for (const Tensors& in : {Tensors{whole, other}, Tensors{other, whole}}) {
        const Tensors wide{converted(in[0], DType::f64), converted(in[1], DType::f64)};
        EXPECT_TRUE(identical(evaluate(op, in), evaluate(op, wide))) << op->attributes();
        EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(op, in); }));
      }
    }
  }
  const OpPtr relu = make_op(Unary{Function::relu});
  EXPECT_TRUE(identical(evaluate(relu, {whole}), evaluate(relu, {converted(whole, DType::f64)})));
}

}  // namespace
}  // namespace assay
