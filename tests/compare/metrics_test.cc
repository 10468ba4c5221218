#include "compare/metrics.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <random>

#include "kernels/parallel.h"

namespace assay {
namespace {

using testing::ElementsAre;

constexpr double kMetricsInf = std::numeric_limits<double>::infinity();
constexpr double kMetricsNan = std::numeric_limits<double>::quiet_NaN();

Tensor metrics_row(const std::vector<double>& values, DType type = DType::f32) {
  return Tensor::from_doubles(type, {std::ssize(values)}, values);
}

TEST(Metrics, MatchAHandCalculation) {
  const Tensor a = Tensor::from_doubles(DType::f32, {2, 3}, {1, 2, 0, 0, 5, 1});
  const Tensor b = Tensor::from_doubles(DType::f16, {2, 3}, {1, 2, 0, 0, 8, 0.5});
  const Metrics m = measure(a, b, {.rtol = 0.5});
  EXPECT_EQ(m.size, 6);
  EXPECT_EQ(m.differing, 2);
  EXPECT_EQ(m.failing, 1);
  EXPECT_EQ(m.max_abs_error(), 3);
  EXPECT_THAT(m.largest.value().index, ElementsAre(1, 1));
  ASSERT_EQ(m.worst.size(), 2);
  EXPECT_THAT(m.worst[0].index, ElementsAre(1, 2));
  EXPECT_EQ(m.worst[0].score, 2);
  EXPECT_EQ(m.worst[0].b.at(0), 0.5);
  EXPECT_DOUBLE_EQ(m.cosine, 45.5 / std::sqrt(31 * 69.25));
  EXPECT_DOUBLE_EQ(m.snr_db, 10 * std::log10(69.25 / 9.25));
  EXPECT_EQ(m.smallest_atol, 0.25);
  EXPECT_EQ(m.smallest_rtol, 1);
}

TEST(Metrics, SpecialValues) {
  const struct {
    const char* why;
    double a, b;
    int failing;
  } cases[] = {
      {"NaN equals NaN of either sign", kMetricsNan, -kMetricsNan, 0},
      {"the zeros are equal", -0.0, 0.0, 0},
      {"an infinity equals itself", kMetricsInf, kMetricsInf, 0},
      {"but not its opposite", kMetricsInf, -kMetricsInf, 1},
      {"no tolerance forgives NaN", kMetricsNan, 1, 1},
      {"rtol times infinity must not forgive", 1, kMetricsInf, 1},
      {"NaN is not infinity", kMetricsNan, kMetricsInf, 1},
  };
  for (const auto& c : cases) {
    const Metrics m = measure(metrics_row({c.a, 3}), metrics_row({c.b, 4}), {1e30, 1});
    EXPECT_EQ(m.failing, c.failing) << c.why;
    EXPECT_EQ(m.non_finite, c.failing) << c.why;
    EXPECT_EQ(m.differing, c.failing + 1) << c.why;
    EXPECT_EQ(m.max_abs_error(), 1) << c.why;
  }
}

TEST(Metrics, ExtremeDoublesAreStillJudged) {
  for (const double x : {1e308, 1e200, 5e-324}) {
    EXPECT_EQ(measure(metrics_row({x}, DType::f64), metrics_row({-x}, DType::f64)).failing, 1) << x;
  }
}

TEST(Metrics, IntegersBeyondDoublesAreExact) {
  const auto one = [](DType type, int64_t value) { return Tensor::from_ints(type, {}, {value}); };
  constexpr int64_t kBig = int64_t{1} << 53;
  EXPECT_EQ(measure(one(DType::i64, kBig + 1), one(DType::i64, kBig)).max_abs_error(), 1);
  EXPECT_EQ(measure(one(DType::u64, -1), one(DType::u64, -3)).max_abs_error(), 2);
  EXPECT_EQ(measure(one(DType::u64, -1), one(DType::i64, -1)).max_abs_error(), 0x1p64);
  EXPECT_EQ(measure(one(DType::i64, kBig + 1), one(DType::f64, kBig)).failing, 1);
}

TEST(Metrics, NoToleranceForgivesStringsOrBooleans) {
  const Metrics strings =
      measure(Tensor::from_strings({2}, {"a", "b"}), Tensor::from_strings({2}, {"a", "c"}), {9, 9});
  EXPECT_EQ(strings.failing, 1);
  EXPECT_EQ(strings.smallest_atol, kMetricsInf);
  EXPECT_EQ(
      measure(metrics_row({0}, DType::boolean), metrics_row({1}, DType::boolean), {9}).failing, 1);
}

TEST(Metrics, ListsGoItemByItem) {
  const Tensor a = Tensor::list(DType::f32, {metrics_row({1}), metrics_row({2, 3})});
  const Metrics m = measure(a, Tensor::list(DType::f32, {metrics_row({1}), metrics_row({7, 3})}));
  EXPECT_EQ(m.size, 3);
  EXPECT_THAT(m.worst.at(0).item, ElementsAre(1));
  EXPECT_THAT(m.worst.at(0).index, ElementsAre(0));
  EXPECT_FALSE(are_comparable(a, Tensor::list(DType::f32, {metrics_row({1})})));
  EXPECT_FALSE(are_comparable(a, Tensor::list(DType::f32, {metrics_row({1}), metrics_row({2})})));
}

TEST(Metrics, LargeTensorsMatchAPlainLoopOnAnyNumberOfThreads) {
  std::mt19937_64 random(1);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  std::vector<double> a(1'200'003), b(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    b[i] = uniform();
    a[i] = b[i] + (i % 5000 < 2000 ? 0 : 1e-3 * uniform());  // some blocks are equal
  }
  const Tensor ta = metrics_row(a, DType::f64);
  const Tensor tb = metrics_row(b, DType::f64);
  for (const auto [atol, rtol] : {Tolerance{5e-4, 0}, Tolerance{0, 1e-2}, Tolerance{2e-4, 1e-3}}) {
    int64_t failing = 0;
    double signal = 0, noise = 0;
    std::vector<double> scores;
    for (size_t i = 0; i < a.size(); ++i) {
      scores.push_back(std::abs(a[i] - b[i]) / (atol + rtol * std::abs(b[i])));
      failing += scores.back() > 1 ? 1 : 0;
      signal += b[i] * b[i], noise += (a[i] - b[i]) * (a[i] - b[i]);
    }
    std::partial_sort(scores.begin(), scores.begin() + 3, scores.end(), std::greater());

    set_thread_limit(1);
    const Metrics alone = measure(ta, tb, {atol, rtol});
    set_thread_limit(0);
    const Metrics m = measure(ta, tb, {atol, rtol});
    EXPECT_EQ(m.snr_db, alone.snr_db);
    EXPECT_EQ(m.cosine, alone.cosine);
    EXPECT_EQ(m.failing, failing);
    EXPECT_NEAR(m.snr_db, 10 * std::log10(signal / noise), 1e-9);
    for (int i = 0; i < 3; ++i) EXPECT_EQ(m.worst.at(i).score, scores[i]);
    EXPECT_EQ(measure(ta, tb, {m.smallest_atol, rtol}).failing, 0);
    EXPECT_EQ(measure(ta, tb, {atol, m.smallest_rtol}).failing, 0);
    EXPECT_GT(measure(ta, tb, {m.smallest_atol * (1 - 1e-9), rtol}).failing, 0);
    EXPECT_GT(measure(ta, tb, {atol, m.smallest_rtol * (1 - 1e-9)}).failing, 0);
  }
}

}  // namespace
}  // namespace assay
