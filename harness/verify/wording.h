// A verdict for people: the verdict first, then the place, then the next command.
#pragma once

#include "harness/verify/summary.h"

namespace assay {

/// "3.1", "412", "3e+06".
std::string score_text(double score);

/// The options that name this backend, for a shell. Each follows a space.
std::string backend_arguments(const BackendOptions& backend);
/// The command that repeats this verification.
std::string verify_command(const VerifyOptions& options);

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
