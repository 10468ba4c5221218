// Finds the precision at which a wrong result would have been right.
#pragma once

#include <functional>

#include "compare/region_judge.h"

namespace assay {

/// Those below `precision` that change anything in `graph`, the finest first.
std::vector<Precision> lower_precisions(const Precision& precision, const Graph& graph);

/// If `got` was evidently stored in a half-precision type, drops the precisions before that one.
void skip_to_storage(std::vector<Precision>& lower, const Tensors& truth, const Tensors& got);

/// Drops the finest of `lower` until one `agrees`. If `is_unlikely`, the coarsest is tried first,
/// since a fault of another kind then costs only that.
void keep_agreeing(std::vector<Precision>& lower, bool is_unlikely,
                   const std::function<bool(const Precision&)>& agrees);

/// `keep_agreeing` for the results of a region. It changes the precision of `judge`.
void keep_agreeing(std::vector<Precision>& lower, RegionJudge& judge, const Tensors& got);

}  // namespace assay
