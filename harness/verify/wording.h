// A verdict for people: the verdict first, then the place, then the next command.
#pragma once

#include "harness/verify/summary.h"

namespace assay {

/// The first line, and an empty one.
std::string headline_text(Verdict verdict, const VerifyOptions& options, const Workload& workload,
                          const Findings& findings);

std::string verdict_text(const VerifyOptions& options, const Workload& workload,
                         const Findings& findings, const Summary& summary);

/// The same for programs.
std::string verdict_json(const Workload& workload, const Findings& findings,
                         const Summary& summary);

/// The lines between its first and the next command.
std::string findings_text(const VerifyOptions& options, const Workload& workload,
                          const Findings& findings, const Summary& summary);

/// "seed 0", "inputs.npz", "4 cases".
std::string cases_text(const VerifyOptions& options, const Workload& workload);

}  // namespace assay
