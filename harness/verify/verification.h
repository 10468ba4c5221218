// The runs and checks behind a verdict.
//
// The program is first judged as it ships, since taps block fusions. Then every tensor is tapped
// and each node judged on its own inputs. Further runs happen only where those two leave a doubt.
#pragma once

#include "harness/verify/reference_runs.h"

namespace assay {

Findings run_verification(const VerifyOptions& options, const Workload& workload, Subject& subject,
                          const Progress& progress);

enum class Depth : uint8_t {
  outputs,
  nodes_in_doubt,  // taps only unless the outputs agree sharply
  nodes,
  blame,  // and the search for a fault that taps hide
};

/// For a caller that judges many programs on one workload, or that needs less than the whole.
Findings run_verification(Depth depth, const Workload& workload, Subject& subject,
                          ReferenceRuns& reference, const Progress& progress);

}  // namespace assay
