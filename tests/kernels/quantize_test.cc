#include "kernels/elementwise/quantize.h"

#include <cmath>

#include "tests/support/ops.h"

namespace assay::test {
namespace {

template <class Function>
Tensor each_as_float(const Tensor& x, Function function) {
  std::vector<double> values = x.doubles();
  for (double& value : values) value = function(static_cast<float>(value));
  return f32(x.dims(), values);
}

TEST(InSteps, AllowsAReciprocalButNotHalfPrecision) {
  const OpPtr op = make_op(InSteps{});
  const Tensors in{random_tensor({2000}, 1), f32({}, {0.037})};
  const Tensor honest = each_as_float(in[0], [](float x) { return x * (1 / 0.037F); });
  EXPECT_LT(worst_score(op, in, honest), 4);
  EXPECT_GT(worst_score(op, in, through(DType::f16, honest)), 100);
}

TEST(InSteps, IsExactOnlyInTheChannelWhoseScaleIsAPowerOfTwo) {
  const Tensors in{f32({2}, {1.25, 1.25}), f32({2}, {0.5, 0.1})};
  const Type out{DType::f32, Dims{2}};
  const Call call{in, {&out, 1}};
  const Tensor sigma = InSteps::noise(call, InSteps::eval(call), {});
  EXPECT_EQ(sigma.at(0), 0);
  EXPECT_GT(sigma.at(1), 0);
}

TEST(Dequantize, AllowsOneRoundingButNotHalfPrecisionOrALostZeroPoint) {
  const OpPtr op = make_op(Dequantize{});
  const Tensors in{counting({256}, DType::u8), Tensor::scalar(DType::u8, 1), f32({}, {0.037})};
  const Tensor honest = each_as_float(in[0], [](float q) { return (q - 1) / (1 / 0.037F); });
  EXPECT_LT(worst_score(op, in, honest), 4);
  EXPECT_GT(worst_score(op, in, through(DType::f16, honest)), 100);
  EXPECT_GT(worst_score(op, in, each_as_float(in[0], [](float q) { return q * 0.037F; })), 100);
}

TEST(Dequantize, AllowsAProductToRoundBeforeItsAddendCancelsIt) {
  const OpPtr op = make_op(Dequantize{});
  const Tensors in{counting({256}, DType::u8), f32({}, {0}), f32({}, {0.037}), f32({}, {-3.7})};
  const Tensor honest = each_as_float(in[0], [](float q) { return q * 0.037F - 3.7F; });
  EXPECT_LT(worst_score(op, in, honest), 4);
  EXPECT_GT(worst_score(op, in, through(DType::f16, honest)), 100);
}

TEST(Quantize, RoundsThenAddsTheZeroPointThenClamps) {
  const Tensors in{f32({6}, {0.5, 1.5, -2.5, 300, -INFINITY, 0.49}), Tensor::scalar(DType::i8, 3)};
  EXPECT_TRUE(holds(evaluate(make_op(Quantize{DType::i8}), in), {6}, {3, 5, 1, 127, -128, 3}));
  EXPECT_TRUE(holds(evaluate(make_op(Quantize{.to = DType::i8, .ties_away = true}), in), {6},
                    {4, 5, 0, 127, -128, 3}));
}

TEST(Quantize, GivesTheSameBitsEverywhere) {
  const Tensors in{random_tensor({70001}, 2, 0, 90), Tensor::scalar(DType::u8, 99)};
  EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(make_op(Quantize{}), in); }));
}

}  // namespace
}  // namespace assay::test
