// Decision trees.
#pragma once

#include "ir/op.h"

namespace assay {

enum class TreeTest : uint8_t {
  less_equal,
  less,
  greater_equal,
  greater,
  equal,
  not_equal,
  member
};
enum class TreeAggregate : uint8_t { mean, sum, min, max };

/// Sends each row of x [N, features] down every tree, and combines the votes of the leaves that it
/// reaches, in the order of the trees, into [N, targets]. A target without a vote gets 0.
struct TreeEnsemble {
  static constexpr std::string_view kName = "tree_ensemble";

  struct Link {
    bool is_leaf = false;
    int64_t index = 0;
  };
  struct Branch {
    int64_t feature = 0;
    TreeTest test = TreeTest::less_equal;
    double threshold = 0;
    bool nan_passes = false;
    Link if_true;
    Link if_false;
    std::vector<double> members;
  };
  struct Vote {
    int64_t target = 0;
    double weight = 0;
  };

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<Vote>> leaves;
  Dim targets = 1;
  TreeAggregate aggregate = TreeAggregate::sum;

  std::string attributes() const { return fmt::format("{} trees", roots.size()); }
  static Traits traits() { return {.arithmetic = true, .step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
};

}  // namespace assay
