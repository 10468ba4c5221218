#include <cmath>

#include "kernels/reduction/normalize.h"
#include "kernels/reduction/pool.h"
#include "kernels/reduction/reduce.h"
#include "tests/support/ops.h"

namespace assay {
namespace {

using namespace test;  // NOLINT(google-build-using-namespace)

using FloatRow = std::vector<float>;

/// Applies a float32 implementation to each row of a matrix.
Tensor by_rows(const Tensor& x, const std::function<FloatRow(FloatRow)>& compute) {
  std::vector<double> results;
  const auto values = x.as<float>();
  for (auto row = values.begin(); row != values.end(); row += x.dim(1)) {
    for (const float result : compute({row, row + x.dim(1)})) results.push_back(result);
  }
  return f32({x.dim(0), std::ssize(results) / x.dim(0)}, results);
}

float float_sum(const FloatRow& row, size_t skipped = 0) {
  float total = 0;
  for (size_t i = skipped; i < row.size(); ++i) total += row[i];
  return total;
}

TEST(Reduce, CombinesTheGivenAxes) {
  const Tensor x = counting({2, 3, 4});
  const auto reduced = [&](Reduction reduction, Dims axes, bool keep = false) {
    return evaluate(make_op(Reduce{reduction, std::move(axes), keep}), {x});
  };
  EXPECT_TRUE(holds(reduced(Reduction::sum, {0, -1}), {3}, {60, 92, 124}));
  EXPECT_TRUE(holds(reduced(Reduction::mean, {1}, true), {2, 1, 4}, {4, 5, 6, 7, 16, 17, 18, 19}));
  EXPECT_TRUE(holds(reduced(Reduction::max, {1, 2}), {2}, {11, 23}));
  EXPECT_TRUE(
      holds(evaluate(make_op(Reduce{Reduction::product, {1}}), {counting({2, 0})}), {2}, {1, 1}));
}

TEST(Reduce, NoisePassesAFloatLoopAndFailsADroppedTerm) {
  const OpPtr op = make_op(Reduce{Reduction::sum, {1}, true});
  const Tensor x = random_tensor({50, 700}, 1, 0.5);
  const Tensor honest = by_rows(x, [](const FloatRow& row) { return FloatRow{float_sum(row)}; });
  EXPECT_LT(worst_score(op, {x}, honest), 4);
  EXPECT_GT(worst_score(op, {x}, through(DType::f16, honest)), 100);
  EXPECT_GT(
      worst_score(op, {x},
                  by_rows(x, [](const FloatRow& row) { return FloatRow{float_sum(row, 1)}; })),
      100);
}

TEST(Reduce, EqualTermsNeedTheirSumWalked) {
  const OpPtr op = make_op(Reduce{Reduction::sum, {1}, true});
  const Tensor x = random_tensor({1, 100000}, 1, 0.1, 0);
  const Tensor honest = by_rows(x, [](const FloatRow& row) { return FloatRow{float_sum(row)}; });
  EXPECT_GT(worst_score(op, {x}, honest), 8);
  EXPECT_LT(worst_score(op, {x}, honest, {.walk = true}), 8);
  const Tensor short_by_one_percent =
      by_rows(x, [](const FloatRow& row) { return FloatRow{float_sum(row, 1000)}; });
  EXPECT_GT(worst_score(op, {x}, short_by_one_percent, {.walk = true}), 8);
}

TEST(Reduce, ProductNoisePassesAFloatLoopAndFailsFloat16) {
  const OpPtr op = make_op(Reduce{Reduction::product, {1}, true});
  const Tensor x = random_tensor({50, 100}, 1, 1, 0.05);
  const Tensor honest = by_rows(x, [](const FloatRow& row) {
    float result = 1;
    for (const float factor : row) result *= factor;
    return FloatRow{result};
  });
  EXPECT_LT(worst_score(op, {x}, honest), 4);
  EXPECT_GT(worst_score(op, {x}, through(DType::f16, honest)), 100);
}

TEST(Softmax, NoisePassesFloat32AndFailsADroppedTerm) {
  const Tensor x = random_tensor({40, 300}, 2, 0, 3);
  for (const bool log : {false, true}) {
    const auto implementation = [&](size_t skipped) {
      return by_rows(x, [&](FloatRow row) {
        const float largest = *std::max_element(row.begin(), row.end());
        FloatRow powers;
        for (const float value : row) powers.push_back(std::exp(value - largest));
        const float total = float_sum(powers, skipped);
        for (size_t i = 0; i < row.size(); ++i) {
          row[i] = log ? row[i] - largest - std::log(total) : powers[i] * (1 / total);
        }
        return row;
      });
    };
    const OpPtr op = make_op(Softmax{{1}, log});
    EXPECT_LT(worst_score(op, {x}, implementation(0)), 4);
    EXPECT_GT(worst_score(op, {x}, implementation(1)), 100);
    EXPECT_GT(worst_score(op, {x}, through(DType::f16, implementation(0))), 100);
    EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(op, {x}, DType::f64); }));
  }
}

TEST(Normalize, NoisePassesTwoPassesAndFailsAVarianceThatCancels) {
  const OpPtr op = make_op(Normalize{{1}, 1e-5});
  const auto implementation = [](const Tensor& x, bool one_pass) {
    return by_rows(x, [&](FloatRow row) {
      const auto count = static_cast<float>(row.size());
      const float mean = float_sum(row) / count;
      FloatRow squares;
      for (const float v : row) squares.push_back(one_pass ? v * v : (v - mean) * (v - mean));
      const float variance = float_sum(squares) / count - (one_pass ? mean * mean : 0);
      const float scale = 1 / std::sqrt(variance + 1e-5F);
      for (float& v : row) v = v * scale - mean * scale;
      return row;
    });
  };
  const Tensor centred = random_tensor({40, 384}, 3, 0.5);
  const Tensor offset = random_tensor({40, 384}, 3, 300);
  EXPECT_LT(worst_score(op, {centred}, implementation(centred, true)), 4);
  EXPECT_LT(worst_score(op, {offset}, implementation(offset, false)), 4);
  EXPECT_GT(worst_score(op, {offset}, implementation(offset, true)), 50);
  EXPECT_GT(worst_score(op, {centred}, through(DType::f16, implementation(centred, false))), 100);
}

TEST(Pool, DividesByWhatEachRuleCounts) {
  const Tensor x = f32({4}, {1, 2, 3, 4});
  const Window window{.size = 3, .stride = 2, .before = 1, .after = 1, .ceil_mode = true};
  // The windows are (pad 1 2), (2 3 4) and (4 pad), whose third cell overhangs the padding.
  EXPECT_TRUE(holds(evaluate(make_op(Pool{Pooling::average, {window}}), {x}), {3}, {1.5, 3, 4}));
  EXPECT_TRUE(
      holds(evaluate(make_op(Pool{Pooling::average, {window}, true}), {x}), {3}, {1, 3, 2}));
  EXPECT_TRUE(holds(evaluate(make_op(Pool{Pooling::max, {window}}), {f32({4}, {-1, -2, -3, -4})}),
                    {3}, {-1, -2, -4}));
}

TEST(Pool, NoisePassesAFloatLoopAndFailsADroppedTerm) {
  const OpPtr op = make_op(Pool{Pooling::average, {{}, {.size = 49}}});
  const Tensor x = random_tensor({200, 49}, 4, 1);
  const auto implementation = [&](size_t skipped) {
    return by_rows(x, [&](const FloatRow& row) { return FloatRow{float_sum(row, skipped) / 49}; });
  };
  for (const bool walk : {false, true}) {
    EXPECT_LT(worst_score(op, {x}, implementation(0), {.walk = walk}), 4);
    EXPECT_GT(worst_score(op, {x}, implementation(1), {.walk = walk}), 100);
    EXPECT_GT(worst_score(op, {x}, through(DType::f16, implementation(0)), {.walk = walk}), 100);
  }
}

}  // namespace
}  // namespace assay
