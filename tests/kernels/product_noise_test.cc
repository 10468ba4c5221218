// The noise rule of products, both ways: honest float32 passes, and faults do not.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"
#include "tests/support/ops.h"

namespace assay::test {
namespace {

using SumOfTerms = std::function<float(const Terms&)>;

float sum_in_lanes(const Terms& terms, size_t lanes, bool bias_first) {
  std::vector<float> sums(lanes);
  const auto bias = static_cast<float>(terms.bias);
  if (bias_first) sums[0] = bias;
  for (size_t k = 0; k < terms.products.size(); ++k) {
    sums[k % lanes] += static_cast<float>(terms.products[k]);
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F) + (bias_first ? 0 : bias);
}

const SumOfTerms kHonestSums[] = {
    [](const Terms& terms) { return sum_in_lanes(terms, 1, false); },
    [](const Terms& terms) { return sum_in_lanes(terms, 1, true); },
    [](const Terms& terms) { return sum_in_lanes(terms, 16, false); },
};

template <class Linear>
Tensor summed_by(const Linear& op, const Tensors& in, const SumOfTerms& sum) {
  const Types out{{DType::f32, evaluate(make_op(op), in).dims()}};
  std::vector<double> values(product(out[0].dims()));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = sum(op.terms({in, out}, i));
  return f32(out[0].dims(), values);
}

template <class Linear>
Tensor product_sigma(const Linear& op, const Tensors& in, const Noise& target = {}) {
  const Tensor y = evaluate(make_op(op), in, target.type);
  return op.noise({in, Types{{y.dtype(), y.dims()}}}, y, target);
}

template <class Linear>
void check_noise_both_ways(const Linear& op, const Tensors& in) {
  SCOPED_TRACE(op.attributes());
  for (const Noise& target : {Noise{}, Noise{.walk = true}}) {
    const auto score = [&](const Tensor& got) { return worst_score(make_op(op), in, got, target); };
    for (const SumOfTerms& sum : kHonestSums) EXPECT_LT(score(summed_by(op, in, sum)), 4);
    const auto drop_a_term = [](Terms terms) {
      terms.products.pop_back();
      return kHonestSums[0](terms);
    };
    EXPECT_GT(score(summed_by(op, in, drop_a_term)), 1000);
    EXPECT_GT(score(evaluate(make_op(op), {in[0], in[1]})), 1000);
    EXPECT_GT(score(evaluate(make_op(op), {through(DType::f16, in[0]), in[1], in[2]})), 50);
    EXPECT_GT(score(evaluate(make_op(op), {in[0], through(DType::f16, in[1]), in[2]})), 50);
    EXPECT_TRUE(same_bits_everywhere([&] { return product_sigma(op, in, target); }));
  }
}

/// The formula, with each norm taken as a product of squares and ones. No padding is allowed for.
template <class Linear>
void check_rule_by_terms(const Linear& op, const Tensors& in) {
  const Tensor y = evaluate(make_op(op), in);
  const Types out{{DType::f32, y.dims()}};
  const auto squared = [](const Tensor& x, bool ones) {
    std::vector<double> values = x.doubles();
    for (double& value : values) value = ones ? 1 : value * value;
    return Tensor::from_doubles(DType::f64, x.dims(), values);
  };
  const Tensor a = evaluate(make_op(op), {squared(in[0], false), squared(in[1], true)}, DType::f64);
  const Tensor b = evaluate(make_op(op), {squared(in[0], true), squared(in[1], false)}, DType::f64);
  std::vector<double> expected(y.size());
  for (int64_t i = 0; i < y.size(); ++i) {
    const Terms terms = op.terms({in, out}, i);
    const auto k = static_cast<double>(terms.products.size());
    expected[i] = 0x1p-24 * (std::sqrt(a.at(i) * b.at(i) / 6 + k * y.at(i) * y.at(i) / 9) +
                             std::abs(terms.bias) * (1 + std::sqrt(k) / 2) + std::abs(y.at(i)));
  }
  const Tensor sigma = product_sigma(op, in);
  for (int64_t i = 0; i < y.size(); ++i)
    ASSERT_NEAR(sigma.at(i) / expected[i], 1, 1e-5) << op.attributes() << " at " << i;
}

Tensors random_operands(const Dims& a, const Dims& b, const Dims& bias) {
  return {random_tensor(a, 1, 0.5), random_tensor(b, 2), random_tensor(bias, 3, 0, 10)};
}

TEST(ProductNoise, IsTheFormulaOnEveryElement) {
  check_rule_by_terms(MatMul{}, random_operands({2, 1, 3, 20}, {4, 20, 11}, {4, 3, 1}));
  check_rule_by_terms(MatMul{}, random_operands({2, 3, 5}, {5, 600}, {600}));
  check_rule_by_terms(MatMul{true, true}, random_operands({2, 20, 3}, {5, 20}, {3, 5}));
  check_rule_by_terms(Conv{{{3, 2}, {2, 1, 3}}, 2},
                      random_operands({2, 6, 9, 8}, {4, 3, 3, 2}, {4}));
  check_rule_by_terms(ConvTranspose{{{3, 2, 1, 1}, {2, 3}}, {}, {}, 2},
                      random_operands({2, 6, 3, 4}, {6, 2, 3, 2}, {4}));
}

TEST(ProductNoise, PassesHonestSumsAndFailsFaults) {
  const Window padded{.size = 3, .before = 1, .after = 1};
  check_noise_both_ways(MatMul{}, random_operands({9, 300}, {300, 13}, {13}));
  check_noise_both_ways(Conv{{padded, padded}}, random_operands({1, 16, 5, 6}, {4, 16, 3, 3}, {4}));
  check_noise_both_ways(Conv{{padded}, 6}, random_operands({1, 6, 30}, {6, 1, 3}, {6}));
  check_noise_both_ways(ConvTranspose{{{4, 2}}}, random_operands({1, 32, 9}, {32, 5, 4}, {5}));
}

TEST(ProductNoise, AWalkCoversEqualAndSortedTerms) {
  constexpr int64_t kDepth = 8192;
  std::vector<double> sorted = random_tensor({kDepth}, 1).doubles();
  std::sort(sorted.begin(), sorted.end());
  const OpPtr op = make_op(MatMul{});
  std::vector<double> gains(kDepth * 5);  // each column rounds in its own way
  for (size_t i = 0; i < gains.size(); ++i) gains[i] = 1 + 0.17 * static_cast<double>(i % 5);
  for (const auto& values : {std::vector<double>(kDepth, 0.1), sorted}) {
    const Tensors in{f32({1, kDepth}, values), f32({kDepth, 5}, gains)};
    EXPECT_GT(worst_score(op, in, summed_by(MatMul{}, in, kHonestSums[0])), 8);
    for (const SumOfTerms& sum : kHonestSums) {
      EXPECT_LT(worst_score(op, in, summed_by(MatMul{}, in, sum), {.walk = true}), 8);
    }
    const auto drop_some = [](Terms terms) {
      terms.products.resize(kDepth - 8);
      return kHonestSums[2](terms);
    };
    EXPECT_GT(worst_score(op, in, summed_by(MatMul{}, in, drop_some), {.walk = true}), 8);
  }
}

TEST(ProductNoise, WalksTheChosenElementsOrScalesByASample) {
  const auto tenths = [](const Dims& dims) {
    return f32(dims, std::vector<double>(product(dims), 0.1));
  };
  const Tensors in{tenths({10, 4096}), tenths({4096, 10})};
  const double plain = product_sigma(MatMul{}, in).at(0);
  const Dims chosen{7};
  const Tensor walked = product_sigma(MatMul{}, in, {.walk = true, .elements = chosen});
  EXPECT_EQ(walked.at(6), plain);
  EXPECT_GT(walked.at(7), 2 * plain);
  EXPECT_TRUE(holds(product_sigma(MatMul{}, in, {.walk = true}), {10, 10},
                    std::vector<double>(100, walked.at(7)), plain * 1e-9));
}

TEST(ProductNoise, AWalkTakesChannelsLastToo) {
  // By channel the terms cancel in pairs. By tap they pile up first.
  std::vector<double> weights(2048, 0.1);
  for (size_t i = 1; i < weights.size(); i += 2) weights[i] = -0.1;
  const Tensors in{f32({1, 1024, 2}, std::vector<double>(2048, 1)), f32({1, 1024, 2}, weights)};
  const Conv op{{{.size = 2}}};
  EXPECT_GT(product_sigma(op, in, {.walk = true}).at(0), 10 * product_sigma(op, in).at(0));
}

TEST(ProductNoise, IsZeroOnlyWhereNoSumCanRound) {
  const Tensors small{counting({3, 4}), counting({4, 2}), f32({2}, {0.25, -3})};
  EXPECT_FALSE(product_sigma(MatMul{}, small));
  EXPECT_FALSE(product_sigma(MatMul{}, small, {.walk = true}));
  EXPECT_GT(product_sigma(MatMul{}, small, {.then_scaled = true}).at(0), 0);
  EXPECT_GT(product_sigma(MatMul{}, {small[0], small[1], f32({}, {0.1})}).at(0), 0);

  // In the second row, a partial sum may pass 2^24 although the result is small.
  const Tensor sigma = product_sigma(
      MatMul{}, {f32({2, 3}, {1, 1, 1, 4097, 1, -4097}), f32({3, 1}, {4097, 1, 4097})});
  EXPECT_EQ(sigma.at(0), 0);
  EXPECT_GT(sigma.at(1), 0);

  // 2049 is summed exactly, but float16 cannot hold it.
  const Noise half{.type = DType::f16, .store = 0x1p-11};
  EXPECT_GT(product_sigma(MatMul{}, {f32({1, 2}, {2048, 1}), f32({2, 1}, {1, 1})}, half).at(0), 0);
}

TEST(ProductNoise, StaysFiniteBesideOverflowAndNan) {
  const Noise wide{DType::f64, 0x1p-53, 0x1p-53, true};
  const auto one = [](double x) { return Tensor::from_doubles(DType::f64, {1, 1}, {x}); };
  EXPECT_NEAR(product_sigma(MatMul{}, {one(1e200), one(1e-200)}, wide).at(0),
              0x1p-53 * (std::sqrt(1.0 / 6 + 1.0 / 9) + 1), 1e-21);

  const Tensors in{f32({1, 1, 6}, {NAN, HUGE_VAL, 0.1, 0.1, 0.1, 0.1}), f32({1, 1, 2}, {0.3, 0.7})};
  for (const Noise& target : {Noise{}, Noise{.walk = true}, Noise{.fast_algorithm = true}}) {
    const double sigma = product_sigma(Conv{{{.size = 2}}}, in, target).at(2);
    EXPECT_TRUE(sigma > 1e-9 && sigma < 1e-7) << sigma;
  }
}

using FloatRows = std::vector<std::vector<float>>;

/// t·x·transpose(t), in float32.
FloatRows transformed(const FloatRows& t, const FloatRows& x) {
  const auto times_transposed = [&](const FloatRows& m) {
    FloatRows result(t.size(), std::vector<float>(m.size()));
    for (size_t i = 0; i < t.size(); ++i) {
      for (size_t j = 0; j < m.size(); ++j) {
        result[i][j] = std::inner_product(t[i].begin(), t[i].end(), m[j].begin(), 0.0F);
      }
    }
    return result;
  };
  return times_transposed(times_transposed(x));
}

FloatRows square_at(const Tensor& x, int64_t first, int64_t size) {
  FloatRows square(size, std::vector<float>(size));
  for (int64_t i = 0; i < size * size; ++i) {
    square[i / size][i % size] = static_cast<float>(x.at(first + i / size * x.dim(-1) + i % size));
  }
  return square;
}

/// Winograd's F(4,3) at the points 0, ±1, ±2, for one image and one output channel.
Tensor winograd_convolution(const Tensor& x, const Tensor& w) {
  const FloatRows of_data{{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                          {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
  const FloatRows of_filter{{1.0F / 4, 0, 0},
                            {-1.0F / 6, -1.0F / 6, -1.0F / 6},
                            {-1.0F / 6, 1.0F / 6, -1.0F / 6},
                            {1.0F / 24, 1.0F / 12, 1.0F / 6},
                            {1.0F / 24, -1.0F / 12, 1.0F / 6},
                            {0, 0, 1}};
  const FloatRows of_result{
      {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
  const int64_t side = x.dim(-1);
  const int64_t out = side - 2;
  std::vector<double> y(out * out);
  for (int64_t top = 0; top < out; top += 4) {
    for (int64_t left = 0; left < out; left += 4) {
      FloatRows sums(6, std::vector<float>(6));
      for (int64_t c = 0; c < x.dim(1); ++c) {
        const FloatRows data =
            transformed(of_data, square_at(x, (c * side + top) * side + left, 6));
        const FloatRows filter = transformed(of_filter, square_at(w, c * 9, 3));
        for (int i = 0; i < 36; ++i)
          sums[i / 6][i % 6] += data[i / 6][i % 6] * filter[i / 6][i % 6];
      }
      const FloatRows tile = transformed(of_result, sums);
      for (int i = 0; i < 16; ++i) y[(top + i / 4) * out + left + i % 4] = tile[i / 4][i % 4];
    }
  }
  return f32({1, 1, out, out}, y);
}

TEST(ProductNoise, TheFastScaleAdmitsWinogradButNotHalfPrecisionWeights) {
  std::vector<double> spiky = random_tensor({16, 26, 26}, 1).doubles();
  for (size_t i = 0; i < spiky.size(); ++i) {
    spiky[i] = std::max(spiky[i], 0.0) * (i % (26 * 26) % 61 == 0 ? 300 : 1);
  }
  const Tensors in{f32({1, 16, 26, 26}, spiky), random_tensor({1, 16, 3, 3}, 2)};
  const Conv op{{{.size = 3}, {.size = 3}}};
  const Noise fast{.fast_algorithm = true};
  const Tensor y = evaluate(make_op(op), in);
  const Tensor sigma = product_sigma(op, in, fast);
  const auto rms = [&](const Tensor& got) {
    double squares = 0;
    for (int64_t i = 0; i < y.size(); ++i)
      squares += std::pow((got.at(i) - y.at(i)) / sigma.at(i), 2);
    return std::sqrt(squares / static_cast<double>(y.size()));
  };
  const Tensor honest = winograd_convolution(in[0], in[1]);
  EXPECT_GT(worst_score(make_op(op), in, honest), 8);
  EXPECT_LT(worst_score(make_op(op), in, honest, fast), 128);
  EXPECT_LT(rms(honest), 4);
  const Tensor rounded = evaluate(make_op(op), {in[0], through(DType::f16, in[1])});
  EXPECT_GT(worst_score(make_op(op), in, rounded, fast), 128);
  EXPECT_GT(rms(rounded), 4);
}

}  // namespace
}  // namespace assay::test
