// How large an input may be if the model uses it as an index.
#pragma once

#include <utility>
#include <vector>

#include "ir/graph.h"

namespace assay {

/// For each value, the nodes that use it, each with the position of that operand.
using Consumers = std::vector<std::vector<std::pair<int, size_t>>>;

/// Values in [0, bound) suit every axis of known size that `input` indexes, whether as it is or
/// after a known amount is added. Unknown if it indexes none.
Dim index_bound(const Graph& graph, const Consumers& consumers, ValueId input);

}  // namespace assay
