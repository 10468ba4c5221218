#include "harness/inputs/index_bound.h"

#include <algorithm>
#include <unordered_set>

#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/indexing/gather.h"
#include "kernels/indexing/gather_elements.h"
#include "kernels/indexing/scatter.h"
#include "kernels/indexing/top_k.h"
#include "kernels/movement/movement.h"
#include "kernels/movement/shapes.h"

namespace assay {
namespace {

constexpr Dim kLargestCount = 5;  // for an input that sets the length of an axis
constexpr int64_t kLargestOffset = int64_t{1} << 32;

/// n, if `id` holds 0, 1, ..., n - 1 in any shape.
Dim counted_length(const Graph& graph, ValueId id) {
  while (graph.values[id].producer != kNone) {
    const Node& node = graph.nodes[graph.values[id].producer];
    if (node.op->as<Iota>() != nullptr) return graph.values[id].type.dim(0);
    if (node.op->as<Regroup>() == nullptr && node.op->as<Broadcast>() == nullptr) break;
    id = node.inputs[0];
  }
  return kUnknown;
}

/// The smallest size among the axes of `x` on which `indices` hold coordinates.
Dim smallest_addressed(const Type& x, const Type& indices, int batch_axes) {
  if (!indices.shape.has_rank() || indices.dim(-1) < 1) return kUnknown;
  const auto first = x.dims().begin() + batch_axes;
  return *std::min_element(first, first + indices.dim(-1));
}

/// The size of the axis that operand `position` of `node` indexes, or one more than it may count.
Dim indexed_size(const Graph& graph, const Node& node, size_t position) {
  const Op& op = *node.op;
  if (const auto* compare = op.as<Compare>(); compare && compare->relation == Relation::equal) {
    return counted_length(graph, node.inputs[1 - position]);  // one-hot
  }
  const Type& x = graph.values[node.inputs[0]].type;
  const Type& indices = graph.values[node.inputs.back()].type;
  if (position + 1 != node.inputs.size() || !x.shape.has_rank()) return kUnknown;
  if (op.as<Iota>() != nullptr) return kLargestCount + 1;
  if (const auto* top = op.as<TopK>()) return add_dims(x.dim(top->axis), 1);
  if (const auto* gather = op.as<Gather>()) return x.dim(gather->axis);
  if (const auto* gather = op.as<GatherAlong>()) return x.dim(gather->axis);
  if (const auto* scatter = op.as<ScatterAlong>()) return x.dim(scatter->axis);
  if (const auto* nd = op.as<GatherNd>()) return smallest_addressed(x, indices, nd->batch_axes);
  if (const auto* nd = op.as<ScatterNd>()) return smallest_addressed(x, indices, nd->batch_axes);
  return kUnknown;
}

/// The most by which the result of `node` exceeds its operand at `position`, if that is known.
std::optional<int64_t> largest_gain(const Graph& graph, const Node& node, size_t position) {
  const Op& op = *node.op;
  if (static_cast<int>(position) < op.traits().moved_operands || op.as<Convert>()) return 0;
  const auto* binary = op.as<Binary>();
  if (binary == nullptr) return {};
  const bool adds = binary->operation == Operation::add;
  if (!adds && (binary->operation != Operation::subtract || position != 0)) return {};
  const ValueId other = node.inputs[1 - position];
  if (const Dim length = counted_length(graph, other); length > 0) return adds ? length - 1 : 0;
  const Type& type = graph.values[other].type;
  if (!is_integer(type.dtype) || !type.is_constant() || type.value.size() == 0) return {};
  const auto [least, most] = std::ranges::minmax(type.value.ints());
  if (least < -kLargestOffset || most > kLargestOffset) return {};
  return adds ? most : -least;
}

}  // namespace

Dim index_bound(const Graph& graph, const Consumers& consumers, ValueId input) {
  Dim bound = kUnknown;
  std::unordered_set<ValueId> seen;
  for (std::vector<std::pair<ValueId, int64_t>> pending{{input, 0}}; !pending.empty();) {
    const auto [value, gained] = pending.back();
    pending.pop_back();
    for (const auto& [index, position] : consumers[value]) {
      const Node& node = graph.nodes[index];
      const Dim size = indexed_size(graph, node, position);
      if (size > 0 && size > gained) {
        bound = std::min(better_known(bound, size - gained), size - gained);
      }
      const std::optional<int64_t> gain = largest_gain(graph, node, position);
      if (gain && seen.insert(node.outputs[0]).second) {
        pending.emplace_back(node.outputs[0], gained + *gain);
      }
    }
  }
  return bound;
}

}  // namespace assay
