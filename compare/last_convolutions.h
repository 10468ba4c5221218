// Shadows allow for the typical error of a fast convolution. Its worst, which is far larger,
// reaches a region's results only where no later sum averages it.
#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace assay {

/// The nodes that a fast transform may compute, and that no later sum or step depends on.
std::unordered_set<int> last_convolutions(const Graph& graph, const Region& region);

}  // namespace assay
