#include "compare/lower_precision.h"

#include <algorithm>

#include "kernels/blocks.h"

namespace assay {
namespace {

// A float16 fits bfloat16 one time in eight, so this many do not by chance.
constexpr int64_t kFewestStored = 8;
// Honest outputs score about 1 at their own precision, so bf16 can just pass for fp16.
constexpr double kScoreOfOwnPrecision = 3;

bool is_stored_as(DType type, const Tensors& truth, const Tensors& got) {
  int64_t moved = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i].dtype() != DType::f32 || !describe_mismatch(truth[i], got[i]).empty()) continue;
    const Tensor flat = flattened(got[i]);
    if (!identical(converted(converted(flat, type), DType::f32), flat)) return false;
    moved += std::ssize(score(truth[i], got[i], {}, {}).wrong);
  }
  return moved >= kFewestStored;
}

}  // namespace

std::vector<Precision> lower_precisions(const Precision& precision, const Graph& graph) {
  std::vector<Precision> lower = precision.lower();
  std::erase_if(lower, [&](const Precision& one) {
    return std::ranges::none_of(graph.values, [&](const Value& value) {
      return one.rounds(value.nominal) && (!one.narrows_float64 || value.nominal == DType::f64);
    });
  });
  return lower;
}

void skip_to_storage(std::vector<Precision>& lower, const Tensors& truth, const Tensors& got) {
  for (auto one = lower.end(); one - lower.begin() > 1;) {
    if (!is_half((--one)->float32_as) || !is_stored_as(one->float32_as, truth, got)) continue;
    lower.erase(lower.begin(), one);
    return;
  }
}

void keep_agreeing(std::vector<Precision>& lower, bool is_unlikely,
                   const std::function<bool(const Precision&)>& agrees) {
  // Narrowing float64 is not part of any other precision, so the coarsest does not speak for it.
  if (is_unlikely && lower.size() > 1 && !agrees(lower.back())) {
    lower.resize(lower[0].narrows_float64 ? 1 : 0);
  }
  lower.erase(lower.begin(), std::ranges::find_if(lower, agrees));
}

void keep_agreeing(std::vector<Precision>& lower, RegionJudge& judge, const Tensors& got) {
  skip_to_storage(lower, judge.truth(), got);
  keep_agreeing(lower, true, [&](const Precision& one) {
    judge.use_precision(one);
    const std::vector<Score> scores =
        judge.judge_by_shadows(got, RegionJudge::Effort::careful_look);
    const double limit =
        one.is_tf32 || one.float32_as == DType::f16 ? kScoreOfOwnPrecision : kScoreLimit;
    // An envelope as wide as the signal agrees with any fault.
    return all_agree(scores) && std::ranges::all_of(scores, [&](const Score& score) {
             return score.resolution < 1 && score.worst <= limit;
           });
  });
}

}  // namespace assay
