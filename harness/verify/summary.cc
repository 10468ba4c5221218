#include "harness/verify/summary.h"

#include <algorithm>
#include <set>

#include "harness/declared.h"
#include "kernels/fixed/arithmetic.h"

namespace assay {
namespace {

bool is_trusted(const Model& model, const Findings& findings, size_t position) {
  return std::ranges::count(findings.trusted, model.tensors[findings.judged[position]].producer) >
         0;
}

bool is_all_nan(const TrialResult& trial, size_t i) {
  return is_float(trial.truth[i].dtype()) && flattened(trial.truth[i]).size() > 0 &&
         trial.scores[i].checked == 0 && trial.scores[i].left_out == 0;
}

Verdict output_verdict(const Model& model, const Findings& findings, const TrialResult& trial,
                       size_t i) {
  const Score& score = trial.scores[i];
  if (!score.agrees()) return Verdict::wrong;
  if (is_trusted(model, findings, i) || is_all_nan(trial, i)) return Verdict::inconclusive;
  if (!trial.has_taps && trial.roundings == 0U) return Verdict::inconclusive;
  const bool is_sharp = score.resolution < 1 && (score.checked > 0 || score.left_out == 0);
  return is_sharp || trial.nodes.checked > 0 ? Verdict::agrees : Verdict::inconclusive;
}

Verdict trial_verdict(const Model& model, const Findings& findings, const TrialResult& trial) {
  if (trial.is_wrong()) return Verdict::wrong;
  bool all_nan = true;
  bool any_checked = false;
  for (size_t i = 0; i < trial.scores.size(); ++i) {
    if (i < model.outputs.size()) all_nan = all_nan && is_all_nan(trial, i);
    any_checked = any_checked || output_verdict(model, findings, trial, i) == Verdict::agrees;
  }
  return any_checked && !all_nan ? Verdict::agrees : Verdict::inconclusive;
}

/// One case that really agrees outweighs others that show nothing.
int weight(Verdict verdict) {
  if (verdict == Verdict::inconclusive) return 0;
  return verdict == Verdict::agrees ? 1 : 2;
}

OutputSummary summarize_output(const Model& model, const Findings& findings, size_t i) {
  OutputSummary output{model.tensors[findings.judged[i]].name};
  output.position = i;
  output.is_quantized = static_cast<bool>(model.tensors[findings.judged[i]].quantization);
  const auto badness = [&](Verdict verdict, const Score& score) {
    return std::tuple(weight(verdict), !score.mismatch.empty(), score.worst);
  };
  for (const TrialResult& trial : findings.trials) {
    const Verdict verdict = output_verdict(model, findings, trial, i);
    output.max_abs_error = std::max(output.max_abs_error, trial.scores[i].max_abs_error);
    if (output.trial == nullptr ||
        badness(verdict, trial.scores[i]) > badness(output.verdict, output.score())) {
      output.trial = &trial;
      output.verdict = verdict;
    }
  }
  return output;
}

/// "#3 conv1 (Conv) and 2 more: what", if there are any.
void note_nodes(const Model& model, const std::set<int>& nodes, std::string_view what,
                std::vector<std::string>& notes) {
  if (nodes.empty()) return;
  const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
  notes.push_back(fmt::format("{}{}: {}", to_string(model.nodes[*nodes.begin()]), others, what));
}

void note_precision(const Findings& findings, std::vector<std::string>& notes) {
  const std::string_view judged = findings.criteria.precision.name();
  if (!findings.backend.precision.empty() && judged != findings.backend.precision) {
    notes.push_back(fmt::format("judged at {}, as asked; the backend reports {}", judged,
                                findings.backend.precision));
  }
  if (findings.agrees_at) notes.push_back(lower_precision_note(findings));
}

std::vector<std::string> notes_on(const Model& model, const Findings& findings) {
  std::vector<std::string> notes = findings.notes;
  note_precision(findings, notes);
  const auto in_any_trial = [&](std::vector<int> NodeFindings::*list) {
    std::set<int> nodes;
    for (const TrialResult& trial : findings.trials) {
      nodes.insert((trial.nodes.*list).begin(), (trial.nodes.*list).end());
    }
    for (const int node : findings.trusted) nodes.erase(node);
    return nodes;
  };
  std::set<int> opaque;
  std::set<int> random;
  for (const int node : findings.trusted)
    (model.nodes[node].is_random ? random : opaque).insert(node);
  if (!opaque.empty()) {
    const std::string& why = model.nodes[*opaque.begin()].unsupported;
    note_nodes(model, opaque, "not checked (" + why + "); the backend's result was used", notes);
  }
  note_nodes(model, random, "random; the backend's draw was used", notes);
  note_nodes(model, in_any_trial(&NodeFindings::unjudged), "not checked on its own", notes);
  note_nodes(model, in_any_trial(&NodeFindings::undefined),
             "some elements are undefined, and were left out", notes);
  note_nodes(model, in_any_trial(&NodeFindings::fast),
             "agrees as a fast convolution, such as Winograd's", notes);
  note_nodes(model, in_any_trial(&NodeFindings::fused),
             "agrees from taps further upstream, as a fused kernel would", notes);
  note_nodes(model, in_any_trial(&NodeFindings::disowned),
             "its tap is not what its consumers saw, and was ignored", notes);
  note_nodes(
      model, {findings.upset_by_taps.begin(), findings.upset_by_taps.end()},
      "wrong only when its quantized operand is an output too, which the model does not ask for",
      notes);
  for (const TrialResult& trial : findings.trials) {
    if (trial.amplified_at == kNone) continue;
    notes.push_back(fmt::format("amplified at node {}: rounding took the other side of a step",
                                to_string(model.nodes[trial.amplified_at])));
    break;
  }
  const auto is_loosely_held = [](const TrialResult& trial) {
    return trial.has_taps && !trial.is_certified && !trial.is_wrong() && is_coarse(trial.scores);
  };
  if (std::ranges::any_of(findings.trials, is_loosely_held)) {
    notes.emplace_back(
        "taps change the outputs, and the model amplifies rounding: a small fault in a fusion "
        "that taps block would not show");
  }
  Contradictions contradictions(model);
  for (const TrialResult& trial : findings.trials) {
    for (size_t i = 0; i < trial.truth.size(); ++i) {
      contradictions.check(model.tensors[findings.judged[i]], Type::of(trial.truth[i]));
    }
  }
  std::ranges::copy(contradictions.notes(), std::back_inserter(notes));
  return notes;
}

void summarize_rounding(const Findings& findings, Summary& summary) {
  unsigned roundings = ~0U;
  for (const TrialResult& trial : findings.trials) {
    summary.is_quantized = summary.is_quantized || trial.roundings;
    roundings &= trial.roundings.value_or(~0U);
    summary.nodes_in_steps = std::max(summary.nodes_in_steps, trial.nodes.in_steps);
    summary.worst_steps = std::max(summary.worst_steps, trial.nodes.worst_steps);
  }
  if (!summary.is_quantized || summary.verdict == Verdict::wrong) return;
  for (const Rounding rounding : kRoundings) {
    if ((roundings >> static_cast<int>(rounding) & 1) != 0)
      summary.roundings.push_back(rounding_name(rounding));
  }
  // Without taps, a profile that fits only some cases fits by chance.
  if (!summary.roundings.empty() || findings.trials[0].has_taps) return;
  summary.verdict = Verdict::inconclusive;
  for (OutputSummary& output : summary.outputs) output.verdict = Verdict::inconclusive;
}

}  // namespace

std::string lower_precision_note(const Findings& findings) {
  if (!findings.agrees_at) return "";
  const Precision& lower = *findings.agrees_at;
  if (lower.narrows_float64)
    return "wrong as float64, but agrees at fp32: it may compute float64 in float32";
  return fmt::format(
      "wrong at {}, but agrees at {}{}: if that precision is intended, add --precision {}",
      findings.criteria.precision.name(), lower.name(),
      lower.is_tf32 ? " (factors with the 11 bits of fp16)" : "", lower.name());
}

Summary summarize(const Model& model, const Findings& findings) {
  Summary summary;
  if (!findings.failure.empty()) {
    summary.verdict = Verdict::failed;
    return summary;
  }
  summary.verdict = Verdict::inconclusive;
  std::set<int> blamed;
  for (const TrialResult& trial : findings.trials) {
    const Verdict verdict = trial_verdict(model, findings, trial);
    if (weight(verdict) > weight(summary.verdict)) summary.verdict = verdict;
    if (verdict == Verdict::wrong && summary.first_wrong_trial == nullptr) {
      summary.first_wrong_trial = &trial;
    }
    for (const WrongNode& fault : trial.nodes.wrong) {
      if (!blamed.insert(fault.node).second) continue;
      summary.wrong.push_back({&trial, fault.node, fault.tensors, &fault});
    }
    for (const HiddenFault& fault : trial.hidden) {
      if (!blamed.insert(fault.node).second) continue;
      summary.wrong.push_back({&trial, fault.node, fault.tensors, nullptr, fault.cures});
    }
    summary.nodes_checked = std::max(summary.nodes_checked, trial.nodes.checked);
    summary.worst_node_score = std::max(summary.worst_node_score, trial.nodes.worst);
    double resolution = trial.nodes.resolution;
    for (const Score& score : trial.scores) {
      if (trial.nodes.resolution == 0) resolution = std::max(resolution, score.resolution);
    }
    summary.resolution = std::max(summary.resolution, resolution);
  }
  for (size_t i = 0; i < findings.judged.size(); ++i) {
    OutputSummary output = summarize_output(model, findings, i);
    if (i < model.outputs.size() || output.verdict == Verdict::wrong) {
      summary.outputs.push_back(std::move(output));
    }
  }
  summarize_rounding(findings, summary);
  summary.notes = notes_on(model, findings);
  return summary;
}

}  // namespace assay
