// Passes that turn one model file into another: a user's tool, or the files that a compiler dumped.
#pragma once

#include "harness/passes/outcome.h"

namespace assay::gate {

/// Each pass is given the last result that was not faulty, so that none inherits a fault.
Outcome judge_tool(const Job& job);

/// After a wrong file, the next is held to that file too, to tell whether it adds a fault.
Outcome judge_chain(const Job& job);

}  // namespace assay::gate
