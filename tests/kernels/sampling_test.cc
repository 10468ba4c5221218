#include <algorithm>
#include <cmath>

#include "kernels/sampling/nms.h"
#include "kernels/sampling/resample.h"
#include "kernels/sampling/roi_pool.h"
#include "kernels/sampling/sample.h"
#include "tests/support/ops.h"

namespace assay::test {
namespace {

/// Linear interpolation in float32 between the elements of `x`, with its ends repeated.
float float_lerp(const Tensor& x, float at) {
  at = std::clamp(at, 0.0F, static_cast<float>(x.size() - 1));
  const auto low = static_cast<int64_t>(at);
  const auto a = static_cast<float>(x.at(low));
  const auto b = static_cast<float>(x.at(std::min(low + 1, x.size() - 1)));
  return a + (at - static_cast<float>(low)) * (b - a);
}

Tensor tabulated(const Dims& dims, const std::function<double(float)>& at) {
  std::vector<double> values(product(dims));
  for (size_t i = 0; i < values.size(); ++i) values[i] = at(static_cast<float>(i));
  return f32(dims, values);
}

TEST(Resample, AllowsForFloatCoordinatesAndNoMore) {
  const OpPtr op = make_op(Resample{{0}, {Interpolation::linear}});
  const Tensors in{random_tensor({700}, 1), i64({1}, {1013})};
  const auto resized = [&](float shift) {
    return tabulated({1013}, [&](float i) {
      return float_lerp(in[0], (i + 0.5F) / (1013.0F / 700) - 0.5F + shift);
    });
  };
  EXPECT_LT(worst_score(op, in, resized(0)), 4);
  EXPECT_GT(worst_score(op, in, resized(1e-4F)), 8);
  EXPECT_GT(worst_score(op, in, through(DType::f16, resized(0))), 8);
}

TEST(Resample, TakesEitherSideOnlyOfAnInexactStep) {
  const OpPtr op = make_op(Resample{{0}, {}, Coordinates::asymmetric, Nearest::floor});
  const Tensors inexact{counting({14}), i64({1}, {4})};
  EXPECT_TRUE(holds(evaluate(op, inexact), {4}, {0, 3, 7, 10}));
  EXPECT_LE(worst_score(op, inexact, f32({4}, {0, 3, 6, 10})), 4);
  EXPECT_GT(worst_score(op, inexact, f32({4}, {0, 4, 7, 10})), 8);
  EXPECT_GT(worst_score(op, {counting({8}), i64({1}, {4})}, f32({4}, {0, 2, 3, 6})), 8);
}

TEST(Resample, AllowsFlipsOnSeveralAxesAtOnce) {
  const OpPtr op = make_op(Resample{{0, 1}, {}, Coordinates::asymmetric, Nearest::floor});
  Tensor x = Tensor::zeros(DType::f32, {14, 14});
  x.as_mutable<float>()[6 * 14 + 6] = 1;  // no flip on one axis alone reaches this cell
  Tensor got = Tensor::zeros(DType::f32, {4, 4});
  got.as_mutable<float>()[2 * 4 + 2] = 1;
  EXPECT_LE(worst_score(op, {x, i64({2}, {4, 4})}, got), 4);
}

TEST(Resample, CanTakeTensorFlowsCoordinates) {
  Resample op{{0}, {}, Coordinates::asymmetric, Nearest::floor};
  const Tensors in{counting({14}), i64({1}, {46})};
  EXPECT_EQ(evaluate(make_op(op), in).at(23), 7);
  op.float32_coordinates = true;
  EXPECT_EQ(evaluate(make_op(op), in).at(23), 6);
}

TEST(Sample, AllowsForFloatCoordinatesAndNoMore) {
  const OpPtr op = make_op(Sample{{Interpolation::linear}, GridUnits::edges, Outside::border});
  const Tensors in{random_tensor({1, 1, 50}, 1), random_tensor({1, 2000, 1}, 2, 0, 0.5)};
  const auto sampled = [&](float shift) {
    return tabulated({1, 1, 2000}, [&](float i) {
      const auto point = static_cast<float>(in[1].at(static_cast<int64_t>(i)));
      return float_lerp(in[0], ((point + 1) * 50 - 1) / 2 + shift);
    });
  };
  EXPECT_LT(worst_score(op, in, sampled(0)), 4);
  EXPECT_GT(worst_score(op, in, sampled(1e-4F)), 8);
  EXPECT_GT(worst_score(op, in, through(DType::f16, sampled(0))), 8);
}

TEST(Sample, HasOneAnswerToAnExactTie) {
  const OpPtr op = make_op(Sample{{}, GridUnits::edges});
  const Tensors in{counting({1, 1, 4}), f32({1, 2, 1}, {-0.5, 0})};  // cells 0.5 and 1.5
  EXPECT_TRUE(holds(evaluate(op, in), {1, 1, 2}, {0, 2}));
  EXPECT_GT(worst_score(op, in, f32({1, 1, 2}, {1, 2})), 8);
}

TEST(RoiPool, AllowsForFloatCoordinatesAndNoMore) {
  const OpPtr op = make_op(RoiPool{RoiMethod::average, 1, 40, 1, 3});
  const Tensors in{random_tensor({1, 1, 1, 200}, 1), f32({1, 4}, {3.3, 0, 190.7, 1}),
                   i64({1}, {0})};
  const auto pooled = [&](int samples) {
    return tabulated({1, 1, 1, 40}, [&](float i) {
      const float bin = (190.7F - 3.3F) / 40;
      float sum = 0;
      for (int k = 0; k < samples; ++k) {
        sum += float_lerp(in[0], 3.3F - 0.5F + i * bin + (static_cast<float>(k) + 0.5F) * bin / 3);
      }
      return sum / 3;
    });
  };
  EXPECT_LT(worst_score(op, in, pooled(3)), 4);
  EXPECT_GT(worst_score(op, in, pooled(2)), 8);
  EXPECT_GT(worst_score(op, in, through(DType::f16, pooled(3))), 8);
}

TEST(Nms, SoftensScoresAndSortsThemAgain) {
  // The second box overlaps the first by a half, so its score falls below the third's.
  const Tensors in{f32({1, 3, 4}, {0, 0, 1, 2, 0, 0, 1, 1, 5, 5, 6, 6}),
                   f32({1, 1, 3}, {0.9, 0.8, 0.7}),
                   i64({}, {3}),
                   f32({}, {1}),
                   f32({}, {0}),
                   f32({}, {0.5})};
  const Tensors out = evaluate_all(make_op(Nms{}), in);
  EXPECT_TRUE(holds(out[0], {3, 3}, {0, 0, 0, 0, 0, 2, 0, 0, 1}));
  EXPECT_TRUE(holds(out[1], {3}, {0.9, 0.7, 0.8 * std::exp(-0.25)}, 1e-6));
}

TEST(Nms, KeepsABoxAtTheLimitUnlessTold) {
  const Tensors in{f32({1, 2, 4}, {0, 0, 1, 2, 0, 0, 1, 1}), f32({1, 1, 2}, {0.5, 0.5}),
                   i64({}, {2}), f32({}, {0.5}), f32({}, {0})};
  EXPECT_TRUE(holds(evaluate(make_op(Nms{}), in), {2, 3}, {0, 0, 0, 0, 0, 1}));
  EXPECT_TRUE(holds(evaluate(make_op(Nms{.suppresses_at_limit = true}), in), {1, 3}, {0, 0, 0}));
}

TEST(Sampling, GivesTheSameBitsEverywhere) {
  const Tensor x = random_tensor({2, 8, 40, 50}, 1);
  const std::pair<OpPtr, Tensors> cases[] = {
      {make_op(Resample{{2, 3}, {Interpolation::cubic}}), {x, i64({2}, {91, 37})}},
      {make_op(Sample{{Interpolation::cubic}, GridUnits::edges}),
       {x, random_tensor({2, 30, 30, 2}, 2)}},
      {make_op(RoiPool{RoiMethod::average, 7, 7}),
       {x, random_tensor({64, 4}, 3, 20, 9), Tensor::zeros(DType::i64, {64})}},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(one.first, one.second, DType::f64); }))
        << one.first->name();
  }
}

}  // namespace
}  // namespace assay::test
