// The runs and checks behind a verdict.
//
// The program is first judged as it ships, since taps block fusions. Then every tensor is tapped
// and each node judged on its own inputs. Further runs happen only where those two leave a doubt.
#pragma once

#include "harness/subject.h"
#include "harness/verify/findings.h"

namespace assay {

Findings run_verification(const VerifyOptions& options, const Workload& workload, Subject& subject,
                          const Progress& progress);

}  // namespace assay
