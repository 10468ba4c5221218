// Ties, undefined results and noise of the operators that rank, scatter and accumulate.
#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "kernels/indexing/scatter.h"
#include "kernels/indexing/top_k.h"
#include "kernels/linear/det.h"
#include "kernels/reduction/arg_reduce.h"
#include "kernels/reduction/cumulative.h"
#include "tests/support/ops.h"

namespace assay::test {
namespace {

Tensor left_open(const OpPtr& op, const Tensors& in) {
  const Tensor y = evaluate(op, in);
  const Type out = Type::of(y);
  const Tensor marks = op->undefined({in, {&out, 1}}, y);
  return marks ? marks : Tensor::zeros(DType::boolean, y.dims());
}

Tensor constant_tensor(const Dims& dims, double value) {
  return f32(dims, std::vector<double>(product(dims), value));
}

TEST(Ranking, SettlesTiesAndLeavesOnlyRowsWithNanOpen) {
  const Tensor x = f32({2, 4}, {-0.0, -1, 0.0, -1, 1, NAN, 3, 2});
  const Tensor k = i64({1}, {3});
  EXPECT_EQ(evaluate(make_op(ArgReduce{1}), {x}).int_at(0), 0);
  EXPECT_EQ(evaluate(make_op(ArgReduce{1, true, true}), {x}).int_at(0), 2);
  EXPECT_EQ(evaluate(make_op(ArgReduce{1, false}), {x}).int_at(0), 1);
  EXPECT_TRUE(holds(left_open(make_op(ArgReduce{1}), {x}), {2, 1}, {0, 1}));
  for (const bool gives_positions : {false, true}) {
    const OpPtr op = make_op(TopK{.gives_positions = gives_positions});
    EXPECT_TRUE(holds(left_open(op, {x, k}), {2, 3}, {0, 0, 0, 1, 1, 1}));
  }
}

TEST(Ranking, OrdersLargeIntegersExactly) {
  const Tensor unsigned_pair = Tensor::from_ints(DType::u64, {2}, {5, -1});
  EXPECT_EQ(evaluate(make_op(ArgReduce{}), {unsigned_pair}).int_at(0), 1);
  EXPECT_EQ(evaluate(make_op(ArgReduce{}), {i64({2}, {1LL << 60, (1LL << 60) + 1})}).int_at(0), 1);
}

TEST(TopK, InAnyOrderStillHoldsValuesToTheirRange) {
  const Tensors in{f32({6}, {9, 1, 10, 2, 8, 3}), i64({1}, {3})};
  const OpPtr values = make_op(TopK{.any_order = true});
  EXPECT_LT(worst_score(values, in, f32({3}, {8, 10, 9})), 8);
  EXPECT_GT(worst_score(values, in, f32({3}, {1, 2, 3})), 8);
  EXPECT_GT(worst_score(make_op(TopK{}), in, f32({3}, {8, 10, 9})), 8);
  const OpPtr positions = make_op(TopK{.gives_positions = true, .any_order = true});
  EXPECT_TRUE(holds(left_open(positions, in), {3}, {1, 1, 1}));
}

TEST(Scatter, LeavesOpenOnlyWhatReceivesDifferentUpdates) {
  const Tensors in{counting({4}), f32({5}, {7, 8, 5, 5, 6}), i64({5}, {0, -4, 1, 1, 2})};
  EXPECT_TRUE(holds(evaluate(make_op(ScatterAlong{}), in), {4}, {8, 5, 6, 3}));
  EXPECT_TRUE(holds(left_open(make_op(ScatterAlong{}), in), {4}, {1, 0, 0, 0}));
  EXPECT_TRUE(holds(left_open(make_op(ScatterAlong{Reduction::sum}), in), {4}, {0, 0, 0, 0}));
}

TEST(Scatter, NoiseAdmitsFloat32InEitherOrderAndNoLess) {
  constexpr int64_t kSize = 50;
  constexpr int64_t kUpdates = 2000;
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < kUpdates; ++i) indices.push_back(i * i % 97 % kSize);
  for (const Reduction reduction : {Reduction::sum, Reduction::product}) {
    const bool is_sum = reduction == Reduction::sum;
    const Tensor updates = random_tensor({kUpdates}, 2, is_sum ? 0 : 1, is_sum ? 1 : 0.1);
    const Tensors in{random_tensor({kSize}, 1), updates, i64({kUpdates, 1}, indices)};
    const auto score = [&](const Tensor& terms, int64_t count, bool backwards) {
      Tensor y = in[0].clone();
      for (int64_t n = 0; n < count; ++n) {
        const int64_t i = backwards ? count - 1 - n : n;
        float& element = y.as_mutable<float>()[indices[i]];
        element = is_sum ? element + terms.as<float>()[i] : element * terms.as<float>()[i];
      }
      return worst_score(make_op(ScatterNd{reduction}), in, y);
    };
    EXPECT_LT(score(updates, kUpdates, false), 4);
    EXPECT_LT(score(updates, kUpdates, true), 4);
    EXPECT_GT(score(updates, kUpdates - 1, false), 100);
    EXPECT_GT(score(through(DType::f16, updates), kUpdates, false), 100);
  }
}

/// In float32: by a loop, or by doubling strides as a parallel scan does.
Tensor float_scan(const Tensor& x, bool is_product, bool in_parallel) {
  Tensor y = x.clone();
  const std::span<float> v = y.as_mutable<float>();
  const auto combine = [&](float a, float b) { return is_product ? a * b : a + b; };
  for (size_t i = 1; !in_parallel && i < v.size(); ++i) v[i] = combine(v[i - 1], v[i]);
  for (size_t stride = 1; in_parallel && stride < v.size(); stride *= 2) {
    for (size_t i = v.size() - 1; i >= stride; --i) v[i] = combine(v[i - stride], v[i]);
  }
  return y;
}

TEST(Cumulative, NoiseAdmitsFloat32ScansAndNoLess) {
  const struct {
    const char* why;
    bool is_product;
    Tensor x;
  } cases[] = {
      {"terms that cancel", false, random_tensor({5000}, 1)},
      {"terms of one sign", false, random_tensor({5000}, 2, 3)},
      {"equal terms, whose errors drift", false, constant_tensor({100000}, 0.1)},
      {"factors near 1", true, random_tensor({2000}, 3, 1, 0.05)},
  };
  for (const auto& c : cases) {
    const OpPtr op = make_op(Cumulative{.is_product = c.is_product});
    const auto score = [&](const Tensor& x, bool in_parallel) {
      return worst_score(op, {c.x}, float_scan(x, c.is_product, in_parallel));
    };
    EXPECT_LT(score(c.x, false), 4.5) << c.why;
    EXPECT_LT(score(c.x, true), 4.5) << c.why;
    EXPECT_GT(score(through(DType::f16, c.x), false), 100) << c.why;
    Tensor dropped = c.x.clone();
    dropped.as_mutable<float>()[500] = c.is_product ? 1 : 0;
    EXPECT_GT(score(dropped, false), 100) << c.why;
  }
}

TEST(Cumulative, CountsExactlyAndGivesUpAfterAnOverflow) {
  const Tensors ones{constant_tensor({1000}, 1)};
  const Type out = Type::of(ones[0]);
  const OpPtr sum = make_op(Cumulative{});
  EXPECT_TRUE(holds(sum->noise({ones, {&out, 1}}, evaluate(sum, ones), {}), {1000},
                    std::vector<double>(1000)));
  const OpPtr product = make_op(Cumulative{.is_product = true});
  EXPECT_TRUE(holds(left_open(product, {f32({3}, {1e30, 1e30, 1e-30})}), {3}, {0, 0, 1}));
}

/// Eigen's, in float32.
Tensor float_determinants(const Tensor& x, bool transposed) {
  const Dim n = x.dim(-1);
  std::vector<double> results;
  for (int64_t first = 0; first < x.size(); first += n * n) {
    Eigen::MatrixXf a = Eigen::Map<const Eigen::MatrixXf>(&x.as<float>()[first], n, n);
    if (transposed) a.transposeInPlace();
    results.push_back(a.determinant());
  }
  return f32({x.dim(0)}, results);
}

TEST(Det, NoiseAdmitsFloat32EliminationAndNoLess) {
  const OpPtr op = make_op(Det{});
  for (const Dim n : {1, 2, 3, 8, 30}) {
    for (const double mean : {0, 20}) {  // a large mean makes the rows nearly parallel
      const Tensor x = random_tensor({100, n, n}, n, mean);
      EXPECT_LT(worst_score(op, {x}, float_determinants(x, false)), 4.5) << n;
      EXPECT_LT(worst_score(op, {x}, float_determinants(x, true)), 4.5) << n;
      EXPECT_GT(worst_score(op, {x}, float_determinants(through(DType::f16, x), false)), 100) << n;
    }
  }
}

TEST(Det, ASingularMatrixMayGiveRoundingErrorButNoMore) {
  for (const Dim n : {3, 4, 6}) {
    const Tensor x = counting({1, n, n});  // of rank 2
    EXPECT_LT(worst_score(make_op(Det{}), {x}, float_determinants(x, false)), 4.5) << n;
    EXPECT_LT(worst_score(make_op(Det{}), {x}, float_determinants(x, true)), 4.5) << n;
    EXPECT_GT(worst_score(make_op(Det{}), {x}, f32({1}, {0.01})), 100) << n;
  }
}

}  // namespace
}  // namespace assay::test
