#include "kernels/host/tree_ensemble.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/blocks.h"
#include "kernels/parallel.h"

namespace assay {
namespace {

using Branch = TreeEnsemble::Branch;
using Link = TreeEnsemble::Link;

bool passes(const Branch& branch, double x) {
  if (std::isnan(x) && branch.nan_passes) return true;
  // clang-format off
  switch (branch.test) {
    case TreeTest::less_equal: return x <= branch.threshold;
    case TreeTest::less: return x < branch.threshold;
    case TreeTest::greater_equal: return x >= branch.threshold;
    case TreeTest::greater: return x > branch.threshold;
    case TreeTest::equal: return x == branch.threshold;
    case TreeTest::not_equal: return x != branch.threshold;
    case TreeTest::member: break;
  }
  // clang-format on
  return std::find(branch.members.begin(), branch.members.end(), x) != branch.members.end();
}

/// Every link leads somewhere, and every walk ends.
void require_sound_links(const TreeEnsemble& op) {
  const auto check = [&](const Link& link) {
    const int64_t count = link.is_leaf ? std::ssize(op.leaves) : std::ssize(op.branches);
    require(link.index >= 0 && link.index < count, "a tree leads to {} {}, but there are {}",
            link.is_leaf ? "leaf" : "branch", link.index, count);
  };
  std::for_each(op.roots.begin(), op.roots.end(), check);
  Dims parents(op.branches.size());
  for (const Branch& branch : op.branches) {
    for (const Link& link : {branch.if_true, branch.if_false}) {
      check(link);
      if (!link.is_leaf) ++parents[link.index];
    }
  }
  // Branches whose parents are all gone go too. Those on a cycle never do.
  Dims gone;
  for (int64_t i = 0; i < std::ssize(parents); ++i) {
    if (parents[i] == 0) gone.push_back(i);
  }
  for (size_t i = 0; i < gone.size(); ++i) {
    const Branch& branch = op.branches[gone[i]];
    for (const Link& link : {branch.if_true, branch.if_false}) {
      if (!link.is_leaf && --parents[link.index] == 0) gone.push_back(link.index);
    }
  }
  require(gone.size() == parents.size(), "the branches of a tree form a cycle");
}

/// `with_signs` off combines the magnitudes of the votes.
Tensor combined_votes(const TreeEnsemble& op, const Tensor& x, DType dtype, bool with_signs) {
  Tensor y = Tensor::allocate(dtype, {x.dim(0), op.targets});
  parallel_for(x.dim(0), 32 * std::ssize(op.roots) + 1, [&](int64_t first, int64_t last) {
    std::vector<double> features(x.dim(1));
    std::vector<double> scores;
    std::vector<uint8_t> has_vote;
    for (int64_t row = first; row < last; ++row) {
      x.read(row * x.dim(1), features);
      scores.assign(op.targets, 0);
      has_vote.assign(op.targets, 0);
      for (Link at : op.roots) {
        while (!at.is_leaf) {
          const Branch& branch = op.branches[at.index];
          at = passes(branch, features[branch.feature]) ? branch.if_true : branch.if_false;
        }
        for (const auto& [target, weight] : op.leaves[at.index]) {
          double& score = scores[target];
          if (std::exchange(has_vote[target], 1) == 0 || op.aggregate <= TreeAggregate::sum) {
            score += with_signs ? weight : std::abs(weight);
          } else {
            score = op.aggregate == TreeAggregate::min ? std::min(score, weight)
                                                       : std::max(score, weight);
          }
        }
      }
      if (op.aggregate == TreeAggregate::mean && !op.roots.empty()) {
        for (double& score : scores) score /= static_cast<double>(op.roots.size());
      }
      y.write(row * op.targets, scores);
    }
  });
  return y;
}

}  // namespace

Type TreeEnsemble::infer(Operands in) const {
  const Type& x = in[0];
  require(!x.is_list() && is_float(x.dtype) && may_equal(x.shape, Shape::of_rank(2)),
          "{} is not a matrix of features", x);
  require(targets > 0, "the trees have {} targets", targets);
  require_sound_links(*this);
  const Shape shape = better_known(x.shape, Shape::of_rank(2));
  for (const Branch& branch : branches) {
    require(branch.feature >= 0 && (shape.dim(1) == kUnknown || branch.feature < shape.dim(1)),
            "{} has no feature {}", x, branch.feature);
  }
  for (const std::vector<Vote>& votes : leaves) {
    for (const Vote& vote : votes) {
      require(vote.target >= 0 && vote.target < targets, "there is no target {}", vote.target);
    }
  }
  return {DType::f64, Dims{shape.dim(0), targets}};
}

Tensor TreeEnsemble::eval(const Call& call) const {
  return combined_votes(*this, call.in[0], call.out[0].dtype, true);
}

// In any order, no partial sum exceeds the sum of the magnitudes, and each tree rounds one of them.
Tensor TreeEnsemble::noise(const Call& call, const Tensor& y, const Noise& target) const {
  if (aggregate > TreeAggregate::sum) return {};
  const double per_unit = target.accumulate * std::sqrt(static_cast<double>(roots.size()) / 3);
  return map_elements(
      DType::f64,
      [&](double magnitudes, double sum) {
        return per_unit * magnitudes + target.store * std::abs(sum);
      },
      combined_votes(*this, call.in[0], DType::f64, false), y);
}

}  // namespace assay
