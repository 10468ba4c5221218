// A Python script that shows a fault with only NumPy and the runtime or tool that has it.
#pragma once

#include "harness/reduce.h"
#include "harness/reduce/symptom.h"

namespace assay::reducing {

/// It exits with an error while the fault is there. Empty for a backend whose interface assay does
/// not know.
std::string stand_alone_script(const ReduceOptions& options, const Draft& draft,
                               const Symptom& symptom);

}  // namespace assay::reducing
