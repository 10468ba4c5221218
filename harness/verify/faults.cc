#include "harness/verify/faults.h"

#include <algorithm>

namespace assay {
namespace {

// A trace keeps every value, and each guess runs what follows its step.
constexpr size_t kMostStepsOfWholeModel = 64;

}  // namespace

std::optional<Evidence> evidence_of(const Blame& blame) {
  const WrongNode* fault = blame.fault;
  if (fault == nullptr || !fault->truth) return std::nullopt;
  return Evidence{
      blame.trial, fault->tensor, {fault->given, fault->operands}, fault->got, fault->score};
}

std::optional<Evidence> first_evidence(const Model& model, const Findings& findings,
                                       const Summary& summary) {
  if (!summary.wrong.empty() && summary.wrong[0].fault != nullptr)
    return evidence_of(summary.wrong[0]);
  const auto output = std::ranges::find(summary.outputs, Verdict::wrong, &OutputSummary::verdict);
  if (output == summary.outputs.end()) return std::nullopt;
  const TrialResult& trial = *output->trial;
  diagnosis::Known known{model.graph.inputs, trial.inputs};
  known.ids.resize(trial.inputs.size());
  for (size_t i = 0; trial.step == 0 && i < model.state.size(); ++i) {
    known.ids.push_back(model.state[i].before);
    known.values.push_back(model.state[i].initial);
  }
  return Evidence{&trial,          findings.judged[output->position],
                  known,           trial.got[output->position],
                  output->score(), true};
}

std::optional<diagnosis::Trace> trace_of(const Model& model, const Evidence& evidence,
                                         const Criteria& criteria, size_t most_steps) {
  if (evidence.is_whole_model) {
    const Region region =
        slice(model.graph, {model.tensors[evidence.tensor].value}, evidence.known.ids);
    if (region.steps.size() > most_steps || region.inputs.size() > evidence.known.ids.size())
      return std::nullopt;
  }
  try {
    return diagnosis::Trace(model, evidence.tensor, evidence.known, criteria);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;  // an opaque node, or a tap that is no legal operand
  }
}

void diagnose_first_fault(const Model& model, const Findings& findings, Summary& summary) {
  const std::optional<Evidence> evidence = first_evidence(model, findings, summary);
  if (!evidence || evidence->score.wrong.empty() || !evidence->score.mismatch.empty()) return;
  const auto trace = trace_of(model, *evidence, findings.criteria, kMostStepsOfWholeModel);
  summary.diagnosed = evidence->tensor;
  summary.diagnosis = trace ? diagnosis::diagnose(model, evidence->tensor, *trace, evidence->got,
                                                  evidence->score, diagnosis::Effort::quick)
                            : diagnosis::describe(model, evidence->got, evidence->score);
  // A small fault fits into the envelopes of a lower precision too, but is not to be excused so.
  const auto& cause = summary.diagnosis->cause;
  if (cause && cause->kind != "precision" && summary.wrong.size() == 1) {
    std::erase(summary.notes, lower_precision_note(findings));
  }
}

}  // namespace assay
