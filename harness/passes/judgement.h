// The verdict on one of many programs made from a model.
#pragma once

#include "harness/verify/findings.h"

namespace assay {

struct Judgement {
  Verdict verdict = Verdict::failed;
  std::string cause;  // one line, unless it agrees
  std::string text;   // the indented body of `assay verify`'s report
  std::string json;   // all of that report; empty if nothing was run
  Findings findings;

  bool is_faulty() const { return verdict == Verdict::wrong || verdict == Verdict::failed; }
};

Judgement judgement_of(const VerifyOptions& options, const Workload& workload, Findings findings);
/// For a program that was never run.
Judgement judgement_of(Verdict verdict, const std::string& message);

}  // namespace assay
