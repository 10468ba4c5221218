#include "harness/verify/hidden_fault.h"

#include <algorithm>
#include <set>
#include <span>

namespace assay {
namespace {

// Each try is a compile. A faulty rewrite may fire in every layer, and the first few tell the tale.
constexpr size_t kMostHiddenFaults = 4;
constexpr size_t kMostTriesPerRegion = 24;

class HiddenFaultSearch {
 public:
  /// `steps` end with the wrong trial, and start where its state does.
  HiddenFaultSearch(const Model& model, const TensorPlan& plan, Subject& subject,
                    ReferenceRuns& reference, std::span<Trial> steps, const Progress& progress)
      : model_(model),
        plan_(plan),
        subject_(subject),
        reference_(reference),
        steps_(steps),
        progress_(progress),
        readers_(model.tensors.size()) {
    const std::set<int> shipped(plan.shipped.begin(), plan.shipped.end());
    std::ranges::copy_if(plan.taps, std::back_inserter(inner_),
                         [&](int tap) { return !shipped.contains(tap); });
    const std::vector<bool> needed = needed_nodes(model);
    for (int node = 0; node < std::ssize(model.nodes); ++node) {
      for (const int input : model.nodes[node].inputs) {
        if (needed[node]) readers_[input].push_back(node);
      }
    }
  }

  std::vector<HiddenFault> run() {
    std::vector<HiddenFault> faults;
    if (inner_.empty() || !is_cured_by(inner_)) return faults;
    const Cure cure = find_cure();
    for (const int tap : cure.taps) {
      std::vector<int> others = joined(cure.rest, cure.taps);
      std::erase(others, tap);
      add_region(tap, grown_from(tap, others), faults);
    }
    narrow(faults);
    return faults;
  }

 private:
  /// With `rest`, each of `taps` is needed and all are enough.
  struct Cure {
    std::vector<int> taps;
    std::vector<int> rest;  // those past where the search stopped
  };

  bool is_cured_by(const std::vector<int>& taps) {
    if (progress_) progress_(fmt::format("searching for the fused nodes: try {}", ++tries_));
    const Trial& trial = steps_.back();
    subject_.load(joined(plan_.shipped, taps));
    Tensors got;
    for (const Trial& one : steps_) got = subject_.run(one.step, one.inputs, plan_.judged);
    return all_agree(trial.judge->judge_by_shadows(got, RegionJudge::Effort::careful_look));
  }

  /// Each bisection finds the last place from which on everything must still be tapped, so the
  /// earliest fault comes first.
  Cure find_cure() {
    Cure cure{.rest = inner_};
    do {
      const auto last = [&](size_t count) {
        return std::vector<int>(cure.rest.end() - static_cast<int>(count), cure.rest.end());
      };
      size_t too_few = 0;
      size_t enough = cure.rest.size();
      while (enough - too_few > 1) {
        const size_t middle = (too_few + enough) / 2;
        (is_cured_by(joined(cure.taps, last(middle))) ? enough : too_few) = middle;
      }
      cure.taps.push_back(last(enough)[0]);
      cure.rest = last(enough - 1);
      if (cure.rest.empty() || is_cured_by(cure.taps)) cure.rest.clear();
    } while (!cure.rest.empty() && cure.taps.size() < kMostHiddenFaults);
    return cure;
  }

  /// Without `tap`, `others` leave the fault. No later tensor would do, or bisection had found it.
  std::set<int> grown_from(int tap, const std::vector<int>& others) {
    std::set<int> region{tap};
    std::set<int> seen(others.begin(), others.end());
    std::vector<int> queue{tap};
    for (size_t i = 0; i < std::min(queue.size(), kMostTriesPerRegion); ++i) {
      const int tensor = queue[i];
      if (i > 0 && !is_cured_by(joined(others, {tensor}))) continue;
      region.insert(tensor);
      std::vector<int> nodes = readers_[tensor];
      nodes.push_back(model_.tensors[tensor].producer);
      for (const int node : nodes) {
        for (const int next : joined(model_.nodes[node].inputs, model_.nodes[node].outputs)) {
          const bool is_inner = std::ranges::count(inner_, next) > 0;
          if (next < tap && is_inner && seen.insert(next).second) queue.push_back(next);
        }
      }
    }
    return region;
  }

  /// The nodes that read a curing tensor belong to the rewrite too. Regions that touch are one.
  void add_region(int tap, const std::set<int>& curing, std::vector<HiddenFault>& faults) {
    hiding_.insert(curing.begin(), curing.end());
    std::set<int> tensors = curing;
    for (const int tensor : curing) {
      for (const int node : readers_[tensor]) {
        tensors.insert(model_.nodes[node].outputs.begin(), model_.nodes[node].outputs.end());
      }
    }
    auto fault = std::ranges::find_if(faults, [&](const HiddenFault& one) {
      return std::ranges::any_of(one.tensors, [&](int x) { return tensors.contains(x); });
    });
    if (fault == faults.end()) fault = faults.emplace(faults.end());
    tensors.insert(fault->tensors.begin(), fault->tensors.end());
    fault->tensors.assign(tensors.begin(), tensors.end());
    fault->cures.push_back(tap);
    for (const int tensor : tensors)
      fault->node = std::max(fault->node, model_.tensors[tensor].producer);
  }

  /// With all else tapped, the node check shows which reader of a region is the wrong one.
  void narrow(std::vector<HiddenFault>& faults) {
    const auto has_readers = [&](int tensor) { return readers_[tensor].size() > 1; };
    if (std::ranges::none_of(hiding_, has_readers)) return;
    std::vector<int> taps = plan_.taps;
    std::erase_if(taps, [&](int tap) { return hiding_.contains(tap); });
    subject_.load(taps);
    NodeCheck check(model_, taps, reference_.criteria(), reference_.direct());
    NodeFindings found;
    for (const Trial& one : steps_) {
      check.begin(model_.state.empty() ? 0 : one.step, one.inputs);
      subject_.run(one.step, one.inputs, taps,
                   [&](size_t i, Tensor tensor) { check.receive(i, std::move(tensor)); });
      found = check.finish();
    }
    for (HiddenFault& fault : faults) {
      const auto shown = std::ranges::find_if(found.wrong, [&](const WrongNode& wrong) {
        return std::ranges::count(wrong.tensors, fault.cures[0]) > 0;
      });
      if (shown == found.wrong.end()) continue;
      fault.node = shown->node;
      fault.tensors = shown->tensors;
    }
  }

  const Model& model_;
  const TensorPlan& plan_;
  Subject& subject_;
  ReferenceRuns& reference_;
  std::span<Trial> steps_;
  const Progress& progress_;
  std::vector<std::vector<int>> readers_;  // by tensor
  std::vector<int> inner_;                 // the taps that the untouched run lacks
  std::set<int> hiding_;
  int tries_ = 0;
};

}  // namespace

void locate_hidden_fault(const Model& model, const TensorPlan& plan, Subject& subject,
                         ReferenceRuns& reference, std::vector<Trial>& trials,
                         const Progress& progress) {
  const auto trial = std::ranges::find_if(trials, &Trial::is_wrong);
  if (trial == trials.end() || !trial->judge) return;
  const std::span<Trial> steps(model.state.empty() ? trial : trial - trial->step, trial + 1);
  try {
    trial->hidden = HiddenFaultSearch(model, plan, subject, reference, steps, progress).run();
  } catch (const BackendFailure&) {
    trial->hidden.clear();  // the outputs are wrong all the same, with no node to blame
  }
}

}  // namespace assay
