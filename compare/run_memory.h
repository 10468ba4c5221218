// Where runs of a region may be found again, so that they need not be computed.
#pragma once

#include <functional>

#include "ir/tensor.h"

namespace assay {

/// Gives what `compute` gave for this name, now or earlier. Names need only differ among the runs
/// of one region on one set of inputs.
using RunMemory =
    std::function<Tensors(const std::string& name, const std::function<Tensors()>& compute)>;

}  // namespace assay
