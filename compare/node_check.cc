#include "compare/node_check.h"

#include <algorithm>
#include <cmath>

#include "compare/lower_precision.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

// A fused kernel computes from its own inputs, while its tapped parts are computed apart. A layer
// norm written out takes nine nodes.
constexpr int kUpstreamDepths[] = {2, 8};
constexpr int kDeepest = 8;
constexpr size_t kFaultsWithTensors = 8;
constexpr size_t kFaultsOfPrecision = 8;

/// The next state, and the taps from which it follows if the backend does not give it.
std::unordered_set<ValueId> taps_behind_state(const Model& model, const std::vector<int>& taps) {
  std::unordered_set<ValueId> tapped;
  for (const int tap : taps) tapped.insert(model.tensors[tap].value);
  ValueIds next;
  for (const StateSlot& slot : model.state) next.push_back(slot.after);
  const Region region =
      slice(model.graph, next, {}, [&](ValueId id) { return tapped.contains(id); });
  std::unordered_set<ValueId> behind(next.begin(), next.end());
  behind.insert(region.inputs.begin(), region.inputs.end());
  return behind;
}

}  // namespace

size_t fingerprint(const Tensor& tensor) {
  Tensor flat = flattened(tensor);
  const auto are_whole = [](const RealBlocks& blocks) {
    return std::ranges::none_of(blocks.in[0],
                                [](double x) { return std::abs(x - std::trunc(x)) > 0; });
  };
  if (is_float(flat.dtype()) && !all_blocks({&flat, 1}, flat.dims(), are_whole)) return 0;
  if (is_float(flat.dtype())) flat = converted(flat, DType::f64);  // which makes all NaNs alike
  return std::hash<std::string_view>()(flat.bytes().view);
}

struct NodeCheck::Attempt {
  RegionJudge::Verdict verdict;
  Tensors truth;
  ValueIds given;
  bool has_step;
  std::unordered_set<ValueId> reopened = {};

  bool agrees() const { return all_agree(verdict.scores); }

  /// A region that is nearly as noisy as its signal would clear any fault, so it clears none.
  bool is_sharp(const Precision& precision) const {
    for (size_t i = 0; i < truth.size(); ++i) {
      const Score& score = verdict.scores[i];
      double coarsest = is_half(truth[i].dtype()) ? 1 : 1.0 / 16;
      if (precision.halves(truth[i].dtype()) && precision.float32_as == DType::bf16) coarsest = 0.5;
      if (score.resolution >= coarsest || score.left_out > score.checked) return false;
    }
    return true;
  }
};

NodeCheck::NodeCheck(const Model& model, std::vector<int> taps, const Criteria& criteria,
                     std::vector<bool>& direct)
    : model_(model), taps_(std::move(taps)), criteria_(criteria), direct_(direct) {
  // reach[t][k]: the last tap that lies within k + 1 tapped nodes downstream of tensor t.
  std::vector<int> position_of(model.tensors.size(), kNone);
  for (int i = 0; i < std::ssize(taps_); ++i) position_of[taps_[i]] = i;
  std::vector<std::array<int, kDeepest>> reach(model.tensors.size());
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    for (const int result : node->outputs) {
      const bool is_tapped = position_of[result] != kNone;
      for (const int operand : node->inputs) {
        for (int k = 0; k < kDeepest; ++k) {
          const int beyond = !is_tapped ? reach[result][k] : (k > 0 ? reach[result][k - 1] : 0);
          reach[operand][k] = std::max({reach[operand][k], position_of[result], beyond});
        }
      }
    }
  }
  expiring_.resize(taps_.size());
  const std::unordered_set<ValueId> kept = taps_behind_state(model, taps_);
  for (const int tap : taps_) {
    if (kept.contains(model.tensors[tap].value)) continue;
    expiring_[std::max(reach[tap].back(), position_of[tap])].push_back(tap);
  }
}

void NodeCheck::begin(int step, const Tensors& inputs) {
  const auto held = [&](ValueId id) { return held_.contains(id) ? held_.at(id) : Tensor(); };
  state_ = step == 0 ? CarriedState(model_) : state_.next(held);
  held_.clear();
  const Tensors state = state_.values();
  for (size_t i = 0; i < state.size(); ++i) held_[model_.state[i].before] = state[i];
  for (auto* marks : {&barriers_, &replaced_, &confirmed_, &contradicted_}) marks->clear();
  findings_ = {};
  for (size_t i = 0; i < inputs.size(); ++i) held_[model_.graph.inputs[i]] = inputs[i];
}

void NodeCheck::receive(size_t position, Tensor tensor) {
  const int node = model_.tensors[taps_[position]].producer;
  if (tensor) {
    pending_.push_back(taps_[position]);
    pending_values_.push_back(std::move(tensor));
  }
  const auto belongs_to_node = [&](size_t i) { return model_.tensors[taps_[i]].producer == node; };
  if (position + 1 < taps_.size() && belongs_to_node(position + 1)) return;
  if (!pending_.empty())
    judge(node, std::exchange(pending_, {}), std::exchange(pending_values_, {}));
  for (size_t i = position + 1; i-- > 0 && belongs_to_node(i);) {
    for (const int tap : expiring_[i]) held_.erase(model_.tensors[tap].value);
  }
}

std::optional<NodeCheck::Attempt> NodeCheck::attempt(const std::vector<int>& results,
                                                     const Tensors& got,
                                                     const std::unordered_set<int>& reopened,
                                                     const Criteria& criteria) const {
  ValueIds wanted;
  for (const int result : results) wanted.push_back(model_.tensors[result].value);
  Region region = slice(model_.graph, wanted, {},
                        [&](ValueId id) { return held_.contains(id) && !reopened.contains(id); });
  Tensors inputs;
  for (const ValueId id : region.inputs) inputs.push_back(held_.at(id));
  try {
    RegionJudge judge(model_.graph, std::move(region), std::move(inputs), criteria, &direct_,
                      state_);
    if (judge.run().saw_random()) return std::nullopt;
    return Attempt{judge.judge(got), judge.truth(), judge.region().inputs, judge.run().saw_step()};
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;  // an opaque node, or a tap that is no legal operand
  }
}

/// The held values between `node` and the taps that lie `depth` tapped nodes above it.
std::unordered_set<int> NodeCheck::upstream_of(int node, int depth) const {
  std::unordered_set<ValueId> reopened;
  std::unordered_set<int> seen{node};
  std::vector<int> level{node};
  for (; depth > 1; --depth) {
    std::vector<int> next;
    for (size_t i = 0; i < level.size(); ++i) {
      for (const int operand : model_.nodes[level[i]].inputs) {
        const SourceTensor& tensor = model_.tensors[operand];
        if (tensor.producer == kNone || barriers_.contains(tensor.producer)) continue;
        const bool is_held = held_.contains(tensor.value);
        if (is_held) reopened.insert(tensor.value);
        if (seen.insert(tensor.producer).second)
          (is_held ? next : level).push_back(tensor.producer);
      }
    }
    level = std::move(next);
  }
  return reopened;
}

/// The first attempt from taps further upstream that agrees, and that could have failed.
std::optional<NodeCheck::Attempt> NodeCheck::from_upstream(int node,
                                                           const std::vector<int>& results,
                                                           const Tensors& got,
                                                           const std::optional<Attempt>& first,
                                                           const Criteria& criteria) const {
  size_t tried = 0;
  for (const int depth : kUpstreamDepths) {
    const std::unordered_set<ValueId> reopened = upstream_of(node, depth);
    if (reopened.size() == std::exchange(tried, reopened.size())) continue;
    std::optional<Attempt> later = attempt(results, got, reopened, criteria);
    if (!later || !later->agrees() || !later->is_sharp(criteria.precision)) continue;
    if (first && first->verdict.has_gain && later->verdict.has_gain) continue;
    later->reopened = reopened;
    return later;
  }
  return std::nullopt;
}

void NodeCheck::try_lower_precisions(int node, const std::vector<int>& results,
                                     const Tensors& truth, const Tensors& got) {
  std::vector<Precision>& lower = findings_.agrees_at;
  const bool is_first = findings_.wrong.empty();
  if (is_first && criteria_.names_lower_precision) {
    lower = lower_precisions(criteria_.precision, model_.graph);
  }
  skip_to_storage(lower, truth, got);
  keep_agreeing(lower, is_first, [&](const Precision& precision) {
    Criteria criteria = criteria_;
    criteria.precision = precision;
    const std::optional<Attempt> own = attempt(results, got, {}, criteria);
    if (!own || own->agrees()) return own.has_value();
    // From upstream of a product, tf32 would cover for fp16.
    return !precision.is_tf32 && from_upstream(node, results, got, own, criteria);
  });
}

void NodeCheck::judge(int node, const std::vector<int>& results, const Tensors& got) {
  const std::optional<Attempt> first = attempt(results, got, {}, criteria_);
  // At a lower precision nearly every node is wrong, and no fusion explains that.
  const bool is_lowered = findings_.wrong.size() >= kFaultsOfPrecision &&
                          !findings_.agrees_at.empty() &&
                          is_half(findings_.agrees_at[0].float32_as);
  std::optional<Attempt> later;
  if (!first || (!first->agrees() && !is_lowered)) {
    later = from_upstream(node, results, got, first, criteria_);
  }
  if (later) {
    findings_.fused.push_back(node);
    contradicted_.insert(later->reopened.begin(), later->reopened.end());
    record_agreement(node, *later);
  }
  for (size_t i = 0; i < results.size(); ++i) held_[model_.tensors[results[i]].value] = got[i];
  // Flips at a step would make an envelope so wide that it hid faults.
  if (!first || first->has_step) barriers_.insert(node);
  for (size_t i = 0; first && first->has_step && i < results.size(); ++i) {
    findings_.steps.emplace_back(results[i], fingerprint(got[i]));
  }
  if (later) return;

  if (!first) return findings_.unjudged.push_back(node);
  if (!first->agrees()) return record_fault(node, results, got, *first);
  record_agreement(node, *first);
  // A consumer that reads only sizes says nothing about the values of a tap.
  if (!is_float(got[0].dtype()) && !first->has_step) return;
  for (const ValueId id : first->given) {
    (replaced_.contains(id) ? contradicted_ : confirmed_).insert(id);
  }
}

void NodeCheck::record_agreement(int node, const Attempt& agreed) {
  bool is_checked = false;
  bool has_open = false;
  double worst = 0;
  for (const Score& one : agreed.verdict.scores) {
    worst = std::max(worst, one.worst);
    is_checked = is_checked || one.checked > 0;
    has_open = has_open || one.left_out > 0;
    findings_.roundings &= one.roundings;
    if (one.is_in_steps) {
      ++findings_.in_steps;
      findings_.worst_steps = std::max(findings_.worst_steps, one.max_abs_error);
    } else {
      findings_.worst = std::max(findings_.worst, one.worst);
    }
    if (one.resolution > findings_.resolution) {
      findings_.resolution = one.resolution;
      findings_.coarsest = node;
    }
  }
  if (is_checked) {
    ++findings_.checked;
    findings_.scores.emplace_back(node, worst);
  }
  if (has_open) findings_.undefined.push_back(node);
  if (agreed.verdict.is_fast) findings_.fast.push_back(node);
  if (agreed.verdict.direct != kNone) direct_[agreed.verdict.direct] = true;
}

void NodeCheck::record_fault(int node, const std::vector<int>& results, const Tensors& got,
                             const Attempt& first) {
  const std::vector<Score>& scores = first.verdict.scores;
  size_t worst = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto badness = [&](size_t k) {
      return std::pair(!scores[k].mismatch.empty(), scores[k].worst);
    };
    if (badness(i) > badness(worst)) worst = i;
    if (scores[i].mismatch.empty()) continue;
    const ValueId id = model_.tensors[results[i]].value;
    held_[id] = first.truth[i];
    replaced_.insert(id);
  }
  // Its real operand had another shape, so this fault is inherited.
  if (std::any_of(first.given.begin(), first.given.end(),
                  [&](ValueId id) { return replaced_.contains(id); })) {
    return findings_.unjudged.push_back(node);
  }

  try_lower_precisions(node, results, first.truth, got);
  WrongNode fault{node,           results,       findings_.checked,
                  results[worst], scores[worst], std::ssize(scores[worst].wrong)};
  std::unordered_set<int> seen;
  for (std::vector<int> pending{node}; !pending.empty();) {
    const SourceNode& current = model_.nodes[pending.back()];
    pending.pop_back();
    for (const int operand : current.inputs) {
      const SourceTensor& tensor = model_.tensors[operand];
      if (tensor.producer == kNone || held_.contains(tensor.value) ||
          model_.nodes[tensor.producer].inputs.empty() || !seen.insert(operand).second) {
        continue;
      }
      fault.tensors.push_back(operand);
      pending.push_back(tensor.producer);
    }
  }
  std::sort(fault.tensors.begin(), fault.tensors.end());
  if (findings_.wrong.size() < kFaultsWithTensors) {
    fault.truth = first.truth[worst];
    fault.got = got[worst];
    fault.given = first.given;
    for (const ValueId id : first.given) fault.operands.push_back(held_.at(id));
  } else {
    fault.score.wrong.resize(std::min<size_t>(fault.score.wrong.size(), 1));
    fault.score.wrong.shrink_to_fit();
  }
  findings_.wrong.push_back(std::move(fault));
}

NodeFindings NodeCheck::finish() {
  // Trust no tap that its consumers contradict: a runtime may fill it with garbage, and an
  // optimizer may give its name to another tensor.
  std::erase_if(findings_.wrong, [&](const WrongNode& fault) {
    const ValueId id = model_.tensors[fault.tensor].value;
    const bool is_disowned = contradicted_.contains(id) && !confirmed_.contains(id) &&
                             std::find(model_.outputs.begin(), model_.outputs.end(),
                                       fault.tensor) == model_.outputs.end();
    if (is_disowned) findings_.disowned.push_back(fault.node);
    return is_disowned;
  });
  return std::move(findings_);
}

}  // namespace assay
