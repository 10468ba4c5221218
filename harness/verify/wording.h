// A verdict for people: the verdict first, then the place, then the next command.
#pragma once

#include "harness/verify/summary.h"

namespace assay {

std::string verdict_text(const VerifyOptions& options, const Workload& workload,
                         const Findings& findings, const Summary& summary);

}  // namespace assay
