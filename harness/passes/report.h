// The verdict on each pass, for people and for programs.
#pragma once

#include "harness/passes/outcome.h"

namespace assay::gate {

Report report(const Job& job, const Outcome& outcome);

}  // namespace assay::gate
