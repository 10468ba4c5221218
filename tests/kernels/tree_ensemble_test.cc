#include "kernels/host/tree_ensemble.h"

#include "tests/support/ops.h"

namespace assay::test {
namespace {

TEST(TreeEnsemble, AllowsAFloatSumButNotADroppedTreeOrHalfPrecision) {
  constexpr int kTrees = 100;
  const Tensor weights = random_tensor({kTrees, 2}, 1, 0.5);
  const Tensor x = random_tensor({50, kTrees}, 2);
  TreeEnsemble forest;
  for (int64_t i = 0; i < kTrees; ++i) {
    forest.roots.push_back({false, i});
    forest.branches.push_back(
        {.feature = i, .if_true = {true, 2 * i}, .if_false = {true, 2 * i + 1}});
    for (const int side : {0, 1}) forest.leaves.push_back({{0, weights.at(2 * i + side)}});
  }
  const auto float_sums = [&](int trees) {
    std::vector<double> sums;
    for (int row = 0; row < 50; ++row) {
      float sum = 0;
      for (int i = 0; i < trees; ++i) {
        sum += static_cast<float>(weights.at(2 * i + (x.at(row * kTrees + i) <= 0 ? 0 : 1)));
      }
      sums.push_back(sum);
    }
    return f32({50, 1}, sums);
  };
  const OpPtr op = make_op(forest);
  EXPECT_LT(worst_score(op, {x}, float_sums(kTrees)), 4);
  EXPECT_GT(worst_score(op, {x}, float_sums(kTrees - 1)), 100);
  EXPECT_GT(worst_score(op, {x}, through(DType::f16, float_sums(kTrees))), 100);
}

}  // namespace
}  // namespace assay::test
