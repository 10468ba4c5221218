// A compiler's own passes, which its runner lists and switches off.
//
// The passes that fire are switched on one by one, and each program is judged, so that a fault is
// seen before a later pass masks it. A faulty pass is left off again, so that the later ones
// inherit nothing. Another pass may then make the same mistake in its place: bisection finds those.
#pragma once

#include "harness/passes/outcome.h"

namespace assay::gate {

Outcome judge_compiler(const Job& job, Backend& backend);

}  // namespace assay::gate
