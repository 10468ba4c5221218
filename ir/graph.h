// The canonical graph: what the interpreter runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/op.h"

namespace assay {

using ValueId = int;
using ValueIds = std::vector<ValueId>;
constexpr int kNone = -1;

struct Value {
  Type type;  // as stored: a float inside a source operator is held as f64
  /// The type in which an implementation under test holds it, which sets its noise.
  DType nominal = DType::unknown;
  int producer = kNone;  // none for an input or a constant
};

struct Node {
  OpPtr op;
  ValueIds inputs;
  ValueIds outputs;
  int place = kNone;  // in `Graph::places`
  // See `Noise`.
  bool then_scaled = false;
  bool on_constants = false;
};

/// Some nodes of a graph, ready to run at a cost that does not depend on the rest of the graph.
struct Region {
  struct Step {
    int node = kNone;
    std::vector<int> inputs;  // slots
    std::vector<int> outputs;
    std::vector<int> last_uses;
  };
  ValueIds inputs;     // these fill the first slots
  ValueIds constants;  // and these the next
  std::vector<Step> steps;
  std::vector<int> outputs;
  int slots = 0;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // each after those that feed it
  /// How errors name the source operator that a node came from.
  std::vector<std::string> places;
  ValueIds inputs;
  ValueIds outputs;
  Region whole;  // from all of `inputs`, in order, to `outputs`
};

/// What it takes to compute `outputs`, going back as far as the values that are `given`, which
/// become the region's inputs, after those in `inputs`. An output is computed even if given, unless
/// it is in `inputs` or has no producer.
Region slice(const Graph& graph, const ValueIds& outputs, ValueIds inputs,
             const std::function<bool(ValueId)>& given = {});

/// Keeps the steps of `region` but drops its outputs, for a run whose observer takes them.
void release_outputs(Region& region);

}  // namespace assay
