#include "harness/explain.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/explain/element.h"
#include "harness/explain/numbers.h"
#include "harness/explain/target.h"
#include "harness/json.h"
#include "harness/verify/verification.h"
#include "harness/verify/wording.h"
#include "harness/verify_quantized.h"

namespace assay::diagnosis {
namespace {

// A trace keeps every value. This many steps take a few gigabytes at worst.
constexpr size_t kMostStepsTraced = 1024;
constexpr size_t kMostNodesNamed = 4;

/// "Conv #42 + BatchNormalization #43": the nodes between what is known and the tensor.
std::string nodes_text(const Model& model, const Evidence& evidence) {
  const std::set<ValueId> known(evidence.known.ids.begin(), evidence.known.ids.end());
  std::set<int> nodes;
  for (std::vector<int> pending{evidence.tensor}; !pending.empty();) {
    const int node = model.tensors[pending.back()].producer;
    pending.pop_back();
    if (node == kNone || !nodes.insert(node).second) continue;
    std::ranges::copy_if(model.nodes[node].inputs, std::back_inserter(pending), [&](int input) {
      return !known.contains(model.tensors[input].value) && !model.tensors[input].is_constant;
    });
  }
  std::string text;
  if (nodes.size() > kMostNodesNamed) {
    text = count_of(std::ssize(nodes) - 1, "node");
    nodes = {*nodes.rbegin()};
  }
  for (const int node : nodes)
    text += (text.empty() ? "" : " + ") + printable(to_string(model.nodes[node]));
  return text;
}

/// Of a tensor that agrees: the element that uses most of its room.
int64_t furthest_element(const Trace& trace, const Tensor& tolerance, const Tensor& got) {
  const std::vector<double> real = trace.real().doubles();
  const std::vector<double> values = got ? got.doubles() : real;
  int64_t furthest = 0;
  std::pair<double, double> most{0, 0};
  for (int64_t at = 0; at < std::ssize(real); ++at) {
    const double error = std::abs(values[at] - real[at]);
    const std::pair<double, double> badness{error > 0 ? error / tolerance.as<double>()[at] : 0,
                                            std::abs(real[at])};
    if (badness > most) std::tie(most, furthest) = std::tie(badness, at);
  }
  return furthest;
}

class Explanation {
 public:
  Explanation(const ExplainOptions& options, const Workload& workload, Subject& subject,
              const Progress& progress)
      : options_(options),
        workload_(workload),
        model_(workload.model),
        target_(target_of(model_, options)),
        findings_(run_verification(options.verify, workload, subject, progress)),
        summary_(summarize(model_, findings_)),
        verdict_(summary_.verdict) {
    if (!findings_.failure.empty() && findings_.backend.name.empty()) require_supported(model_);
    if (verdict_ == Verdict::failed) return;
    evidence_ = gather(subject);
    if (progress) progress("trying known causes");
    at_place(model_.path, [&] { examine(); });
  }

  Report report() const {
    Json json = Json::parse(verdict_json(workload_, findings_, summary_));
    if (verdict_ == Verdict::failed) {
      return {static_cast<int>(verdict_),
              verdict_text(options_.verify, workload_, findings_, summary_), dump(json)};
    }
    const SourceTensor& tensor = model_.tensors[evidence_.tensor];
    json["verdict"] = to_string(verdict_);
    json["model_verdict"] = to_string(summary_.verdict);
    json["explained"] = {
        {"tensor", tensor.name},
        {"index", tensor.producer == kNone ? Json() : Json(model_.nodes[tensor.producer].index)},
        {"case", evidence_.trial->case_index},
        {"step", evidence_.trial->step}};
    json["element"] = element_ ? Json::parse(to_json(*element_)) : Json();
    if (element_) json["element"]["got"] = got_ ? number_json(got_.at(position_)) : Json();
    return {static_cast<int>(verdict_), text(), dump(json)};
  }

 private:
  Evidence gather(Subject& subject) {
    const auto blame = std::ranges::find(summary_.wrong, target_.node, &Blame::node);
    const bool is_blamed = blame != summary_.wrong.end();
    std::optional<Evidence> kept;
    if (target_.node == kNone ||
        (is_blamed && blame->fault == nullptr && target_.tensor == kNone)) {
      kept = first_evidence(model_, findings_, summary_);
    } else if (is_blamed) {
      kept = evidence_of(*blame);
    }
    if (kept && (target_.tensor == kNone || target_.tensor == kept->tensor)) return *kept;

    int tensor = target_.tensor;
    if (tensor == kNone) {
      const std::vector<int>& results =
          target_.node == kNone ? model_.outputs : model_.nodes[target_.node].outputs;
      require(!results.empty(), "{}: there is no result to explain", model_.path);
      tensor = is_blamed && blame->fault != nullptr ? blame->fault->tensor : results[0];
    }
    const TrialResult& trial = is_blamed ? *blame->trial : findings_.trials.at(0);
    Evidence evidence = tap_evidence(model_, findings_, trial, tensor, subject);
    if (is_blamed && blame->fault != nullptr) {
      const Region region = slice(model_.graph, {model_.tensors[tensor].value}, evidence.known.ids);
      evidence.score = RegionJudge(model_.graph, region, evidence.known.values, findings_.criteria)
                           .judge({evidence.got})
                           .scores[0];
    }
    if (target_.node != kNone) {
      const bool is_unjudged = !evidence.got || !needed_nodes(model_)[target_.node] ||
                               std::ranges::count(trial.nodes.unjudged, target_.node) > 0;
      verdict_ = !evidence.score.agrees() ? Verdict::wrong
                 : is_unjudged            ? Verdict::inconclusive
                                          : Verdict::agrees;
    }
    return evidence;
  }

  void examine() {
    const Score& score = evidence_.score;
    const std::optional<Trace> trace =
        trace_of(model_, evidence_, findings_.criteria, kMostStepsTraced);
    if (trace && describe_mismatch(trace->truth(), evidence_.got).empty()) got_ = evidence_.got;
    if (!score.wrong.empty() && score.mismatch.empty()) {
      summary_.diagnosed = evidence_.tensor;
      summary_.diagnosis =
          trace ? diagnose(model_, evidence_.tensor, *trace, evidence_.got, score, Effort::thorough)
                : describe(model_, evidence_.got, score);
    }
    if (!trace) {
      obstacle_ = "the reference cannot follow the steps behind this tensor";
      return;
    }
    const Tensor& truth = trace->truth();
    if (target_.index) position_ = parse_position(*target_.index, truth);
    if (truth.is_list() || truth.size() == 0) {
      obstacle_ = fmt::format("{} has no element to explain", truth);
      return;
    }
    const Tensor tolerance = trace->tolerance(trace->real());
    if (!target_.index)
      position_ = score.wrong.empty() ? furthest_element(*trace, tolerance, got_) : score.worst_at;
    element_ = explain_element(*trace, tolerance, position_, options_.terms);
    // The verdict's own envelope rests on more shadows.
    if (!score.wrong.empty() && position_ == score.worst_at && trace->rounding_step() == kNone) {
      element_->rounding = score.envelope;
      element_->limit = kScoreLimit * score.envelope;
    }
  }

  std::string findings_text() const {
    const Score& score = evidence_.score;
    if (!score.mismatch.empty()) return fmt::format("  on the backend {}\n", score.mismatch);
    if (!summary_.diagnosis) {
      if (!evidence_.got)
        return "  the backend has no such tensor, so these are the true values alone\n";
      return verdict_ == Verdict::inconclusive ? "  this tensor was not really checked\n"
                                               : "  no element is wrong\n";
    }
    const Diagnosis& diagnosis = *summary_.diagnosis;
    std::string text = fmt::format("  {}\n", extent_text(diagnosis));
    if (element_ && !std::ranges::binary_search(score.wrong, position_))
      text += "  this one is not among them\n";
    if (diagnosis.cause) return text + fmt::format("  cause: {}\n", bold(diagnosis.cause->text));
    return text + (diagnosis.is_cut_short
                       ? "  no cause that was tried reproduces them; a smaller model allows more\n"
                       : "  no known cause reproduces them\n");
  }

  std::string text() const {
    const std::string name = printable(model_.tensors[evidence_.tensor].name);
    std::string text = headline_text(verdict_, options_.verify, workload_, findings_);
    text += fmt::format("{}  {}", bold(name + (element_ ? list_text(element_->index) : "")),
                        nodes_text(model_, evidence_));
    if (findings_.trials.size() > 1)
      text += fmt::format("; case {}, step {}", evidence_.trial->case_index, evidence_.trial->step);
    text += "\n" + (element_ ? to_text(*element_, got_ ? element_text(got_, position_) : "")
                             : "  " + obstacle_ + "\n");
    text += "\n" + findings_text();
    if (summary_.wrong.empty()) return text;
    const Blame& first = summary_.wrong[0];
    if (first.node != model_.tensors[evidence_.tensor].producer || first.fault == nullptr) {
      text +=
          fmt::format("  first wrong node: {}{}\n", printable(to_string(model_.nodes[first.node])),
                      first.fault == nullptr ? ", once it is optimized" : "");
    }
    return text;
  }

  const ExplainOptions& options_;
  const Workload& workload_;
  const Model& model_;
  Target target_;
  Findings findings_;
  Summary summary_;
  Verdict verdict_;

  Evidence evidence_;
  Tensor got_;  // if it has the true type and sizes
  int64_t position_ = 0;
  std::optional<Element> element_;
  std::string obstacle_;  // why there is none
};

}  // namespace
}  // namespace assay::diagnosis

namespace assay {

Report explain(const ExplainOptions& options, const Progress& progress) {
  const VerifyOptions& given = options.verify;
  require(!is_against_quantized(given),
          "{} is a quantized copy of {}, and is judged by itself: assay explain {}", given.against,
          given.workload.model, shell_word(given.against));
  std::unique_ptr<Backend> backend =
      start_backend(given.backend, given.against.empty() ? given.workload.model : given.against);
  const Workload workload(given.workload);
  Subject subject(std::move(backend), workload, given.against, given.pairing);
  return diagnosis::Explanation(options, workload, subject, progress).report();
}

}  // namespace assay
