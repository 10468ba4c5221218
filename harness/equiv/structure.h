// Whether two files lower to the same canonical graph: the same operators with the same attributes
// on the same constants. Names, the order of nodes, copies and what no output needs do not count.
#pragma once

#include "harness/pairing/pairing.h"
#include "harness/report.h"

namespace assay {

struct StructureFinding {
  Verdict verdict = Verdict::agrees;
  int64_t nodes = 0;   // of the model's canonical graph that were compared
  int tensor = kNone;  // the first of the model's that the other does not compute in the same way
  std::vector<std::string> details;
};

/// Both models run on the first case, since some operators are lowered only then.
StructureFinding compare_structure(const Workload& workload, const pairing::Pairing& paired);

}  // namespace assay
