#include "harness/verify/verification.h"

#include <algorithm>
#include <future>
#include <set>

namespace assay {
namespace {

// A quantized model has a step every few nodes.
constexpr size_t kMostTapsPerStep = 32;

DType float32_as(const std::string& precision) {
  if (precision == "bf16") return DType::bf16;
  return precision == "fp16" || precision == "tf32" ? DType::f16 : DType::f32;
}

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  std::set<int> listed(first.begin(), first.end());
  for (const int tensor : second) {
    if (listed.insert(tensor).second) first.push_back(tensor);
  }
  return first;
}

/// By tensor: whether a wrong node reaches it.
std::vector<bool> downstream_of(const Model& model, const std::vector<WrongNode>& wrong) {
  std::vector<bool> reached(model.tensors.size());
  if (wrong.empty()) return reached;
  for (const WrongNode& fault : wrong) {
    for (const int tensor : fault.tensors) reached[tensor] = true;
  }
  for (const SourceNode& node : model.nodes) {
    if (std::ranges::none_of(node.inputs, [&](int tensor) { return reached[tensor]; })) continue;
    for (const int tensor : node.outputs) reached[tensor] = true;
  }
  return reached;
}

/// Work for the backend that goes on while the reference computes. If the caller leaves before it
/// is done, the backend is stopped.
class Background {
 public:
  Background(Subject& subject, const std::function<void()>& work)
      : subject_(subject), done_(std::async(std::launch::async, work)) {}
  Background(const Background&) = delete;
  ~Background() {
    if (done_.valid()) subject_.abort();
  }
  void wait() { done_.get(); }

 private:
  Subject& subject_;
  std::future<void> done_;
};

class Verification {
 public:
  Verification(const VerifyOptions& options, const Workload& workload, Subject& subject,
               const Progress& progress)
      : options_(options),
        workload_(workload),
        model_(workload.model),
        subject_(subject),
        progress_(progress),
        direct_(model_.graph.nodes.size()) {
    criteria_.precision = {float32_as(options.backend.precision)};
    if (options.atol || options.rtol) {
      criteria_.tolerance = {options.atol.value_or(0), options.rtol.value_or(0)};
    }
    criteria_.is_rounding_demanded = !options.workload.rounding.empty();
    choose_tensors();
  }

  Findings run() {
    try {
      judge_as_shipped();
    } catch (const BackendFailure& failure) {
      findings_.failure = failure.what();
      return std::move(findings_);
    }
    try {
      if (tapping_) judge_nodes();
      for (Trial& trial : trials_) conclude(trial);
      if (tapping_) locate_hidden_fault();
    } catch (const BackendFailure& failure) {
      findings_.failure =
          fmt::format("{}\nThis was with inner tensors as outputs; --outputs-only leaves them out.",
                      failure.what());
    }
    for (Trial& trial : trials_) findings_.trials.push_back(std::move(trial));
    return std::move(findings_);
  }

 private:
  struct Trial : TrialResult {
    Tensors trusted;
    CarriedState state;
    std::unique_ptr<RegionJudge> judge;  // kept while there is doubt
  };

  void tell(std::string_view what, const Trial& trial) const {
    if (!progress_) return;
    progress_(fmt::format("case {} of {}: {}", trial.case_index + 1, workload_.case_count(), what));
  }

  void choose_tensors() {
    const std::vector<bool> needed = needed_nodes(model_);
    std::vector<int> operands;
    for (int index = 0; index < std::ssize(model_.nodes); ++index) {
      const SourceNode& node = model_.nodes[index];
      if (!needed[index]) continue;
      const auto can_tap = [&](int tensor) { return subject_.can_tap(tensor); };
      std::ranges::copy_if(node.outputs, std::back_inserter(taps_), can_tap);
      if (node.unsupported.empty() && !node.is_random) continue;
      if (std::ranges::none_of(node.outputs, can_tap)) {
        unsupported("{}: node {} cannot be computed ({}), and the backend has no value for it",
                    model_.path, to_string(node),
                    node.is_random ? "it is random" : node.unsupported);
      }
      findings_.trusted.push_back(index);
      std::ranges::copy_if(node.outputs, std::back_inserter(trusted_), can_tap);
      std::ranges::copy_if(node.inputs, std::back_inserter(operands), can_tap);
    }
    findings_.judged = joined(model_.outputs, operands);
    shipped_ = joined(findings_.judged, trusted_);
    tapping_ = !options_.outputs_only && !taps_.empty();
  }

  ValueIds values_of(const std::vector<int>& tensors) const {
    ValueIds values;
    for (const int tensor : tensors) values.push_back(model_.tensors[tensor].value);
    return values;
  }

  /// Runs a region from all that is given to the reference: inputs, trusted values and state.
  std::unique_ptr<RegionJudge> judge_for(const std::vector<int>& tensors, Tensors inputs,
                                         const Tensors& trusted, const CarriedState& state) const {
    inputs.insert(inputs.end(), trusted.begin(), trusted.end());
    std::ranges::copy(state.values(), std::back_inserter(inputs));
    ValueIds given = values_of(joined(model_.inputs, trusted_));
    for (const StateSlot& slot : model_.state) given.push_back(slot.before);
    const Region region = slice(model_.graph, values_of(tensors), given);
    return at_place(model_.path, [&] {
      return std::make_unique<RegionJudge>(model_.graph, region, inputs, criteria_, &direct_,
                                           state);
    });
  }

  CarriedState state_after(const Trial& trial) const {
    const ValueIds given = values_of(joined(model_.inputs, trusted_));
    const auto known = [&](ValueId id) {
      const size_t i = std::ranges::find(given, id) - given.begin();
      if (i == given.size()) return Tensor();
      return i < trial.inputs.size() ? trial.inputs[i] : trial.trusted[i - trial.inputs.size()];
    };
    return at_place(model_.path, [&] { return trial.state.next(known); });
  }

  void run_as_shipped() {
    subject_.load(shipped_);
    findings_.backend = subject_.info();
    for (int index = 0; index < workload_.case_count(); ++index) {
      Case one = workload_.case_at(index);
      for (int step = 0; step < std::ssize(one.steps); ++step) {
        // Each step starts from the backend's own state, so that it inherits no error.
        if (step > 0) workload_.carry(trials_.back().got, one.steps[step]);
        Trial trial{{index, step, one.origin, std::move(one.steps[step])}};
        tell("running the backend", trial);
        trial.got = subject_.run(step, trial.inputs, shipped_);
        for (const int tensor : trusted_) {
          trial.trusted.push_back(
              trial.got[std::ranges::find(shipped_, tensor) - shipped_.begin()]);
          if (trial.trusted.back()) continue;
          throw BackendFailure(
              fmt::format("it gave no value for \"{}\"", model_.tensors[tensor].name));
        }
        trial.got.resize(findings_.judged.size());
        trials_.push_back(std::move(trial));
      }
    }
  }

  void judge_as_shipped() {
    Background shipping(subject_, [&] { run_as_shipped(); });
    std::unique_ptr<RegionJudge> first;
    if (trusted_.empty()) {
      first = judge_for(findings_.judged, workload_.case_at(0).steps[0], {}, CarriedState(model_));
      first->sharpen();
    }
    shipping.wait();
    const DType real = float32_as(findings_.backend.precision);
    if (std::exchange(criteria_.precision.float32_as, real) != real) first.reset();
    if (tapping_) loading_.emplace(subject_, [&] { subject_.load(taps_); });

    for (size_t i = 0; i < trials_.size(); ++i) {
      Trial& trial = trials_[i];
      tell("running the reference", trial);
      trial.state = trial.step == 0 ? CarriedState(model_) : state_after(trials_[i - 1]);
      trial.judge = first ? std::move(first)
                          : judge_for(findings_.judged, trial.inputs, trial.trusted, trial.state);
      trial.truth = trial.judge->truth();
      trial.scores = trial.judge->judge_by_shadows(trial.got, RegionJudge::Effort::first_look);
      if (!tapping_) judge_outputs_alone(trial);
      if (all_agree(trial.scores) && !is_coarse(trial.scores)) trial.judge.reset();
    }
  }

  /// Honest roundings drift apart by many steps, so quantized outputs that are those of no named
  /// rounding are wrong only far beyond the shadows, and otherwise prove nothing.
  void judge_outputs_alone(Trial& trial) {
    const bool may_drift = trial.judge->run().saw_rounding() && !criteria_.is_rounding_demanded &&
                           !criteria_.tolerance;
    if (may_drift) trial.roundings = trial.judge->matching_roundings(trial.got);
    if (trial.roundings.value_or(0) == 0) conclude(trial);
    for (size_t i = 0; may_drift && i < trial.scores.size(); ++i) {
      Score& score = trial.scores[i];
      const bool is_one_step = !is_float(trial.truth[i].dtype()) && score.max_abs_error <= 1;
      if (*trial.roundings == 0 && !is_one_step) continue;
      score.wrong.clear();
      score.worst = score.resolution = 0;
    }
  }

  /// Runs the loaded program, whose taps are `taps`, and gives its values of the judged tensors.
  Tensors check_nodes(const Trial& trial, NodeCheck& check, const std::vector<int>& taps) {
    const std::vector<int>& judged = findings_.judged;
    Tensors results = trial.got;
    std::unordered_map<int, size_t> position_of;
    for (size_t i = 0; i < judged.size(); ++i) position_of[judged[i]] = i;
    at_place(model_.path, [&] { check.begin(trial.step, trial.inputs); });
    subject_.run(trial.step, trial.inputs, taps, [&](size_t i, Tensor tensor) {
      if (i % 8 == 0) tell(fmt::format("tensor {} of {}", i + 1, taps.size()), trial);
      if (position_of.contains(taps[i])) results[position_of[taps[i]]] = tensor;
      at_place(model_.path, [&] { check.receive(i, std::move(tensor)); });
    });
    return results;
  }

  /// A run whose every node is legal vouches for its own outputs, and for any that are equal or,
  /// where the envelope is only rounding, close.
  void certify(Trial& trial, const Tensors& legal) const {
    if (!trial.judge || !trial.nodes.wrong.empty() || criteria_.tolerance) return;
    // A node that was skipped or contradicted leaves a gap in the chain.
    if (trial.nodes.unjudged.size() > findings_.trusted.size()) return;
    std::vector<Score> scores = trial.judge->scores(legal, trial.got);
    const bool is_equal = std::ranges::equal(legal, trial.got, identical);
    if (!all_agree(scores) || (is_coarse(scores) && !is_equal)) return;
    for (size_t i = 0; i < scores.size(); ++i) {
      Score& own = trial.scores[i];
      if (own.agrees()) continue;
      if (!own.mismatch.empty()) own = scores[i];  // a legal flip at a step can change a size
      own.wrong.clear();
      own.worst = scores[i].worst;
    }
    trial.is_certified = true;
    trial.judge.reset();
  }

  void judge_nodes() {
    loading_->wait();
    NodeCheck check(model_, taps_, criteria_, direct_);
    std::set<int> steps;
    for (Trial& trial : trials_) {
      const bool had_doubt = trial.judge != nullptr;
      const Tensors legal = check_nodes(trial, check, taps_);
      trial.has_taps = true;
      trial.nodes = check.finish();
      if (trial.nodes.in_steps > 0) trial.roundings = trial.nodes.roundings;
      certify(trial, legal);
      if (had_doubt && trial.nodes.wrong.empty()) find_amplification(trial);
      if (!trial.judge || !trial.nodes.wrong.empty() || trial.nodes.steps.empty()) continue;
      // Between a few scattered steps lie regions as large and as noisy as the model itself.
      if (trial.nodes.steps.size() * kMostTapsPerStep < taps_.size()) {
        tell("more shadows", trial);
        trial.scores = trial.judge->judge_by_shadows(trial.got, RegionJudge::Effort::careful_look);
        if (all_agree(trial.scores)) continue;
      }
      for (const auto& step : trial.nodes.steps) steps.insert(step.first);
    }
    if (!steps.empty()) judge_between_steps(steps);
  }

  /// Where taps changed the outputs of a model with steps, tapping only the steps keeps the fusions
  /// between them, so that the program judged is the one that ships.
  void judge_between_steps(std::set<int> steps) {
    steps.insert(shipped_.begin(), shipped_.end());
    std::vector<int> taps;
    std::ranges::copy_if(taps_, std::back_inserter(taps),
                         [&](int tap) { return steps.contains(tap); });
    if (taps.size() == taps_.size()) return;
    subject_.load(taps);
    NodeCheck check(model_, taps, criteria_, direct_);
    for (Trial& trial : trials_) {
      const Tensors legal = check_nodes(trial, check, taps);
      NodeFindings found = check.finish();
      if (!trial.judge || !trial.nodes.wrong.empty()) continue;
      trial.nodes.wrong = std::move(found.wrong);
      trial.nodes.steps = std::move(found.steps);
      certify(trial, legal);
      if (trial.nodes.wrong.empty()) find_amplification(trial);
    }
  }

  void find_amplification(Trial& trial) const {
    if (trial.nodes.steps.empty() || !trusted_.empty() ||
        std::ranges::equal(trial.truth, trial.got, identical)) {
      return;
    }
    std::vector<int> tensors;
    for (const auto& step : trial.nodes.steps) tensors.push_back(step.first);
    const Tensors truth = judge_for(tensors, trial.inputs, {}, trial.state)->truth();
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (fingerprint(truth[i]) == trial.nodes.steps[i].second) continue;
      trial.amplified_at = model_.tensors[tensors[i]].producer;
      return;
    }
  }

  /// Outputs are called wrong only on a blamed node, or on all the shadows.
  void conclude(Trial& trial) {
    if (criteria_.tolerance && all_agree(trial.scores)) trial.nodes.wrong.clear();
    const std::vector<bool> is_explained = downstream_of(model_, trial.nodes.wrong);
    Tensors doubtful = trial.truth;
    std::vector<size_t> in_doubt;
    for (size_t i = 0; trial.judge && i < doubtful.size(); ++i) {
      if (trial.scores[i].agrees() || is_explained[findings_.judged[i]]) continue;
      doubtful[i] = trial.got[i];
      in_doubt.push_back(i);
    }
    if (!in_doubt.empty()) {
      tell("more shadows", trial);
      const auto scores = trial.judge->judge_by_shadows(doubtful, RegionJudge::Effort::full);
      for (const size_t i : in_doubt) trial.scores[i] = scores[i];
    }
    if (!tapping_ || !trial.nodes.wrong.empty() || all_agree(trial.scores)) trial.judge.reset();
  }

  /// If the outputs are wrong and no node is, a tap blocked the faulty rewrite. Bisection finds the
  /// first one that does.
  void locate_hidden_fault() {
    const auto trial =
        std::ranges::find_if(trials_, [](const Trial& one) { return one.is_wrong(); });
    if (trial == trials_.end() || !trial->judge) return;
    const auto is_cured_by = [&](size_t count) {
      tell("searching for the fused nodes", *trial);
      subject_.load(joined(shipped_, {taps_.begin(), taps_.begin() + static_cast<int>(count)}));
      Tensors got;
      for (auto one = model_.state.empty() ? trial : trial - trial->step; one <= trial; ++one) {
        got = subject_.run(one->step, one->inputs, findings_.judged);
      }
      return all_agree(trial->judge->scores(trial->truth, got));
    };
    size_t too_few = 0;
    size_t enough = taps_.size();
    if (!is_cured_by(enough)) return;
    while (enough - too_few > 1) {
      const size_t middle = (too_few + enough) / 2;
      (is_cured_by(middle) ? enough : too_few) = middle;
    }
    trial->cured_by_tap = taps_[enough - 1];
  }

  const VerifyOptions& options_;
  const Workload& workload_;
  const Model& model_;
  Subject& subject_;
  const Progress& progress_;
  Criteria criteria_;
  std::vector<bool> direct_;

  std::vector<int> taps_;     // all that can be tapped, in order
  std::vector<int> trusted_;  // the results of `findings_.trusted`
  std::vector<int> shipped_;  // all that the untouched run gives
  bool tapping_ = false;
  std::vector<Trial> trials_;
  Findings findings_;
  std::optional<Background> loading_;  // last, so that it stops before what it uses is gone
};

}  // namespace

Findings run_verification(const VerifyOptions& options, const Workload& workload, Subject& subject,
                          const Progress& progress) {
  return Verification(options, workload, subject, progress).run();
}

}  // namespace assay
