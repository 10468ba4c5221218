#include "harness/passes/judgement.h"

#include "harness/verify/wording.h"

namespace assay {
namespace {

std::string brief_cause(const Model& model, const Summary& summary) {
  if (summary.verdict == Verdict::inconclusive) return "nothing was really checked";
  if (!summary.wrong.empty()) return "at " + to_string(model.nodes[summary.wrong[0].node]);
  for (const OutputSummary& output : summary.outputs) {
    if (output.verdict != Verdict::wrong) continue;
    const std::string& mismatch = output.score().mismatch;
    return mismatch.empty()
               ? fmt::format("\"{}\" is off by up to {:.1e}", output.name, output.max_abs_error)
               : fmt::format("\"{}\": {}", output.name, mismatch);
  }
  return "";
}

}  // namespace

Judgement judgement_of(Verdict verdict, const std::string& message) {
  Judgement judgement{verdict, message.substr(0, message.find('\n')), "  "};
  for (const char c : printable(message, true))
    judgement.text += c == '\n' ? "\n  " : std::string(1, c);
  judgement.text += '\n';
  if (verdict == Verdict::failed) judgement.findings.failure = message;
  return judgement;
}

Judgement judgement_of(const VerifyOptions& options, const Workload& workload, Findings findings) {
  const Summary summary = summarize(workload.model, findings);
  Judgement judgement = summary.verdict == Verdict::failed
                            ? judgement_of(Verdict::failed, findings.failure)
                            : Judgement{summary.verdict, brief_cause(workload.model, summary),
                                        findings_text(options, workload, findings, summary)};
  judgement.json = verdict_json(workload, findings, summary);
  judgement.findings = std::move(findings);
  return judgement;
}

}  // namespace assay
