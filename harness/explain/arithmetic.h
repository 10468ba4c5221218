// How one element comes about, step by step.
#pragma once

#include "harness/explain/element.h"

namespace assay::diagnosis {

/// The steps behind an element of the trace's result, in the order in which they run. Of a sum, the
/// `most_terms` largest terms are listed.
std::vector<Line> arithmetic_of(const Trace& trace, int64_t position, int most_terms);

}  // namespace assay::diagnosis
