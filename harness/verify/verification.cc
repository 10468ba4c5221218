#include "harness/verify/verification.h"

#include <algorithm>
#include <set>

#include "compare/lower_precision.h"
#include "harness/recorded/recorded_backend.h"
#include "harness/verify/background.h"
#include "harness/verify/hidden_fault.h"

namespace assay {
namespace {

// A quantized model has a step every few nodes.
constexpr size_t kMostTapsPerStep = 32;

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

class Verification {
 public:
  Verification(Depth depth, const Workload& workload, Subject& subject, ReferenceRuns& reference,
               const Progress& progress)
      : workload_(workload),
        model_(workload.model),
        subject_(subject),
        reference_(reference),
        criteria_(reference.criteria()),
        progress_(progress),
        plan_(model_, subject),
        depth_(plan_.taps.empty() ? Depth::outputs : depth) {
    findings_.pairing = subject.pairing();
    findings_.judged = plan_.judged;
    findings_.trusted = plan_.trusted_nodes;
    if (const RecordedBackend* recorded = subject.recorded()) {
      // No tap can change a recording, so none hides a fault.
      depth_ = std::min(depth_, recorded->shows_nodes() ? Depth::nodes : Depth::outputs);
      findings_.is_recorded = true;
      findings_.lacks_inner_tensors = !recorded->shows_nodes();
      findings_.notes = recorded->recording().notes();
    }
  }

  Findings run() {
    try {
      judge_as_shipped();
    } catch (const BackendFailure& failure) {
      findings_.failure = failure.what();
      return std::move(findings_);
    }
    try {
      const bool has_doubt = std::ranges::any_of(trials_, [](auto& one) { return !!one.judge; });
      if (depth_ >= Depth::nodes || (depth_ == Depth::nodes_in_doubt && has_doubt)) judge_nodes();
      for (Trial& trial : trials_) conclude(trial);
      if (depth_ == Depth::blame) {
        locate_hidden_fault(model_, plan_, subject_, reference_, trials_, progress_);
        judge_folded_constants();
      }
      if (criteria_.names_lower_precision) name_lower_precision();
    } catch (const BackendFailure& failure) {
      do_without_taps(failure.what());
    }
    findings_.criteria = criteria_;
    for (Trial& trial : trials_) findings_.trials.push_back(std::move(trial));
    return std::move(findings_);
  }

 private:
  void tell(std::string_view what, const Trial& trial) const {
    if (!progress_) return;
    progress_(fmt::format("case {} of {}: {}", trial.case_index + 1, workload_.case_count(), what));
  }

  /// If so, the untouched run has shown them all, as in a model of one node, and serves again.
  bool are_judged(const std::vector<int>& taps) const {
    return taps.size() <= plan_.judged.size() && joined(plan_.judged, taps) == plan_.judged;
  }

  void run_as_shipped() {
    subject_.load(plan_.shipped);
    findings_.backend = subject_.info();
    for (int index = 0; index < workload_.case_count(); ++index) {
      Case one = workload_.case_at(index);
      for (int step = 0; step < std::ssize(one.steps); ++step) {
        // Each step starts from the backend's own state, so that it inherits no error.
        if (step > 0) workload_.carry(trials_.back().got, one.steps[step]);
        Trial trial{{index, step, one.origin, std::move(one.steps[step])}};
        tell("running the backend", trial);
        trial.got = subject_.run(step, trial.inputs, plan_.shipped);
        for (const int tensor : plan_.trusted) {
          trial.trusted.push_back(
              trial.got[std::ranges::find(plan_.shipped, tensor) - plan_.shipped.begin()]);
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
    std::shared_ptr<RegionJudge> first;
    if (plan_.trusted.empty()) {
      const Trial trial{{.inputs = workload_.case_at(0).steps[0]}, {}, CarriedState(model_)};
      first = reference_.whole_judge(plan_, trial);
      if (first.use_count() == 1) first->sharpen();  // one that is kept may be sharp already
    }
    shipping.wait();
    if (reference_.set_precision(findings_.backend.precision)) first.reset();
    if (depth_ >= Depth::nodes && !are_judged(plan_.taps))
      loading_.emplace(subject_, [&] { subject_.load(plan_.taps); });

    for (size_t i = 0; i < trials_.size(); ++i) {
      Trial& trial = trials_[i];
      tell("running the reference", trial);
      trial.state =
          trial.step == 0 ? CarriedState(model_) : reference_.state_after(plan_, trials_[i - 1]);
      trial.judge = first ? std::move(first) : reference_.whole_judge(plan_, trial);
      trial.truth = trial.judge->truth();
      trial.scores = trial.judge->judge_by_shadows(trial.got, RegionJudge::Effort::first_look);
      if (depth_ == Depth::outputs) judge_outputs_alone(trial);
      if (all_agree(trial.scores) && !is_coarse(trial.scores)) trial.judge.reset();
    }
  }

  /// Honest roundings drift apart by many steps, so quantized outputs that are those of no named
  /// rounding are wrong only far beyond the shadows, and otherwise prove nothing.
  void judge_outputs_alone(Trial& trial) {
    const bool may_drift = trial.judge->run().saw_rounding() && !criteria_.is_rounding_demanded &&
                           !criteria_.tolerance;
    if (may_drift) trial.roundings = trial.judge->matching_roundings(trial.got);
    // Only probes can tell a flip at a last step from noise that is as wide as the signal.
    const LastOperator& run = trial.judge->run();
    const auto is_blind = [](const Score& one) { return one.resolution >= 1; };
    if (run.saw_step() && !run.saw_inner_step() && std::ranges::any_of(trial.scores, is_blind)) {
      trial.judge->sharpen_fully();
      trial.scores = trial.judge->scores(trial.truth, trial.got);
    }
    if (trial.roundings.value_or(0) == 0) conclude(trial);
    for (size_t i = 0; may_drift && i < trial.scores.size(); ++i) {
      Score& score = trial.scores[i];
      const bool is_one_step = !is_float(trial.truth[i].dtype()) && score.max_abs_error <= 1;
      if (*trial.roundings == 0 && !is_one_step) continue;
      score.wrong.clear();
      score.worst = score.resolution = 0;
    }
  }

  /// A program that is wrong as it ships stays wrong, though it fails once it is tapped.
  void do_without_taps(const std::string& failure) {
    for (Trial& trial : trials_) {
      if (trial.judge) judge_outputs_alone(trial);
    }
    if (std::ranges::any_of(trials_, &Trial::is_wrong)) {
      findings_.notes.push_back("with inner tensors as outputs, " +
                                failure.substr(0, failure.find('\n')));
    } else {
      findings_.failure =
          failure + "\nThis was with inner tensors as outputs; --outputs-only leaves them out.";
    }
  }

  /// Runs the loaded program, whose taps are `taps`, and gives its values of the judged tensors.
  Tensors check_nodes(const Trial& trial, NodeCheck& check, const std::vector<int>& taps) {
    const std::vector<int>& judged = findings_.judged;
    Tensors results = trial.got;
    std::unordered_map<int, size_t> position_of;
    for (size_t i = 0; i < judged.size(); ++i) position_of[judged[i]] = i;
    at_place(model_.path, [&] { check.begin(trial.step, trial.inputs); });
    const auto receive = [&](size_t i, Tensor tensor) {
      if (i % 8 == 0) tell(fmt::format("tensor {} of {}", i + 1, taps.size()), trial);
      if (position_of.contains(taps[i])) results[position_of[taps[i]]] = tensor;
      at_place(model_.path, [&] { check.receive(i, std::move(tensor)); });
    };
    if (are_judged(taps)) {
      for (size_t i = 0; i < taps.size(); ++i) receive(i, trial.got[position_of[taps[i]]]);
    } else {
      subject_.run(trial.step, trial.inputs, taps, receive);
    }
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

  struct TappedRun {
    Tensors judged;
    NodeFindings nodes;
  };

  std::vector<TappedRun> run_tapped(const std::vector<int>& taps) {
    if (!are_judged(taps)) subject_.load(taps);
    NodeCheck check(model_, taps, criteria_, reference_.direct());
    std::vector<TappedRun> runs;
    for (const Trial& trial : trials_)
      runs.push_back({check_nodes(trial, check, taps), check.finish()});
    return runs;
  }

  /// Wrong nodes in a run with other outputs than those that ship may be the work of the taps.
  void retry_without_pairs(std::vector<int>& taps, std::vector<TappedRun>& runs) {
    const auto is_wrong = [](const TappedRun& run) { return !run.nodes.wrong.empty(); };
    const size_t at = std::ranges::find_if(runs, is_wrong) - runs.begin();
    if (at == runs.size() || std::ranges::equal(runs[at].judged, trials_[at].got, identical))
      return;
    std::vector<int> fewer = taps_outside_pairs(model_, plan_);
    if (fewer.size() == taps.size()) return;
    std::vector<TappedRun> again = run_tapped(fewer);
    const auto is_still_wrong = [&](const WrongNode& fault) {
      return std::ranges::any_of(again[at].nodes.wrong, [&](const WrongNode& other) {
        return std::ranges::count(other.tensors, fault.tensor) > 0;
      });
    };
    // If the taps did no harm, the run that has them all blames more sharply.
    for (const WrongNode& fault : runs[at].nodes.wrong) {
      if (!is_still_wrong(fault)) findings_.upset_by_taps.push_back(fault.node);
    }
    if (findings_.upset_by_taps.empty()) return;
    taps = std::move(fewer);
    runs = std::move(again);
  }

  void judge_nodes() {
    if (loading_) loading_->wait();
    std::vector<int> taps = plan_.taps;
    std::vector<TappedRun> runs = run_tapped(taps);
    retry_without_pairs(taps, runs);
    std::set<int> steps;
    for (size_t i = 0; i < trials_.size(); ++i) {
      Trial& trial = trials_[i];
      const bool had_doubt = trial.judge != nullptr;
      const Tensors& legal = runs[i].judged;
      trial.has_taps = true;
      trial.nodes = std::move(runs[i].nodes);
      if (trial.nodes.in_steps > 0) trial.roundings = trial.nodes.roundings;
      certify(trial, legal);
      if (had_doubt && trial.nodes.wrong.empty()) find_amplification(trial);
      if (!trial.judge || !trial.nodes.wrong.empty() || trial.nodes.steps.empty()) continue;
      // Between a few scattered steps lie regions as large and as noisy as the model itself.
      if (trial.nodes.steps.size() * kMostTapsPerStep < plan_.taps.size()) {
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
    steps.insert(plan_.shipped.begin(), plan_.shipped.end());
    std::vector<int> taps;
    std::ranges::copy_if(plan_.taps, std::back_inserter(taps),
                         [&](int tap) { return steps.contains(tap); });
    if (taps.size() == plan_.taps.size()) return;
    std::vector<TappedRun> runs = run_tapped(taps);
    for (size_t i = 0; i < trials_.size(); ++i) {
      Trial& trial = trials_[i];
      auto& [legal, found] = runs[i];
      if (!trial.judge || !trial.nodes.wrong.empty()) continue;
      trial.nodes.wrong = std::move(found.wrong);
      trial.nodes.agrees_at = std::move(found.agrees_at);
      trial.nodes.steps = std::move(found.steps);
      certify(trial, legal);
      if (trial.nodes.wrong.empty()) find_amplification(trial);
    }
  }

  /// A constant that was folded wrongly shows in the node that reads it. A tapped constant may be
  /// garbage, so it takes the blame only if that node agrees with it.
  void judge_folded_constants() {
    std::vector<int> taps = plan_.taps;
    for (const Trial& trial : trials_) {
      for (const WrongNode& fault : trial.nodes.wrong) {
        for (const int tensor : fault.tensors) {
          if (model_.tensors[tensor].is_constant) taps = joined(std::move(taps), {tensor});
        }
      }
    }
    if (taps.size() == plan_.taps.size()) return;
    std::ranges::stable_sort(taps, {}, [&](int tap) { return model_.tensors[tap].producer; });
    std::vector<TappedRun> runs = run_tapped(taps);
    for (size_t i = 0; i < trials_.size(); ++i) {
      Trial& trial = trials_[i];
      std::vector<WrongNode>& found = runs[i].nodes.wrong;
      if (trial.nodes.wrong.empty() || found.empty()) continue;
      const WrongNode& reader = trial.nodes.wrong[0];
      const bool is_cleared = std::ranges::count(found, reader.node, &WrongNode::node) == 0;
      if (is_cleared && std::ranges::count(reader.tensors, found[0].tensor) > 0) {
        trial.nodes.wrong = std::move(found);
      }
    }
  }

  void find_amplification(Trial& trial) const {
    if (trial.nodes.steps.empty() || !plan_.trusted.empty() ||
        std::ranges::equal(trial.truth, trial.got, identical)) {
      return;
    }
    std::vector<int> tensors;
    for (const auto& step : trial.nodes.steps) tensors.push_back(step.first);
    const Tensors truth = reference_.judge_for(tensors, plan_, trial)->truth();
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
    if (depth_ != Depth::blame || !trial.nodes.wrong.empty() || all_agree(trial.scores))
      trial.judge.reset();
  }

  /// Wrong nodes have been judged again already. Without any, the outputs must tell.
  void name_lower_precision() {
    std::vector<Precision> lower = lower_precisions(criteria_.precision, model_.graph);
    bool is_wrong = false;
    for (const Trial& trial : trials_) {
      if (!trial.is_wrong() || lower.empty()) continue;
      is_wrong = true;
      if (!trial.nodes.wrong.empty()) {
        std::erase_if(lower, [&](const Precision& one) {
          return std::ranges::count(trial.nodes.agrees_at, one) == 0;
        });
      } else {
        tell("trying lower precisions", trial);
        keep_agreeing(lower, *reference_.judge_for(plan_.judged, plan_, trial), trial.got);
      }
    }
    if (is_wrong && !lower.empty()) findings_.agrees_at = lower[0];
  }

  const Workload& workload_;
  const Model& model_;
  Subject& subject_;
  ReferenceRuns& reference_;
  const Criteria& criteria_;
  const Progress& progress_;
  const TensorPlan plan_;
  Depth depth_;
  std::vector<Trial> trials_;
  Findings findings_;
  std::optional<Background> loading_;  // last, so that it stops before what it uses is gone
};

}  // namespace

Findings run_verification(const VerifyOptions& options, const Workload& workload, Subject& subject,
                          const Progress& progress) {
  ReferenceRuns reference(workload.model, options);
  return run_verification(options.outputs_only ? Depth::outputs : Depth::blame, workload, subject,
                          reference, progress);
}

Findings run_verification(Depth depth, const Workload& workload, Subject& subject,
                          ReferenceRuns& reference, const Progress& progress) {
  return Verification(depth, workload, subject, reference, progress).run();
}

}  // namespace assay
