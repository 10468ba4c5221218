#include "harness/page/figures.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace assay::page {
namespace {

constexpr size_t kMostPoints = 160;
constexpr size_t kMostFaultsDrawn = 4;
constexpr size_t kLongestName = 120;
constexpr int kNeighbourDepth = 2;
constexpr size_t kMostNeighbours = 4;  // at each depth, on each side

enum class NodeState : uint8_t { unchecked, agrees, hidden, wrong };

struct NodeScore {
  NodeState state = NodeState::unchecked;
  double score = 0;

  auto operator<=>(const NodeScore&) const = default;
};

/// The end of a long name is what tells it from others.
std::string shortened(const std::string& name) {
  return name.size() <= kLongestName ? name : "..." + name.substr(name.size() - kLongestName);
}

/// The worst of each node over all trials.
std::vector<NodeScore> node_scores(const Model& model, const Findings& findings,
                                   const Summary& summary) {
  std::vector<NodeScore> scores(model.nodes.size());
  for (const TrialResult& trial : findings.trials) {
    for (const auto& [node, score] : trial.nodes.scores)
      scores[node] = std::max(scores[node], NodeScore{NodeState::agrees, score});
  }
  for (const Blame& blame : summary.wrong) {
    NodeScore& own = scores[blame.node];
    own.state = blame.fault == nullptr ? NodeState::hidden : NodeState::wrong;
    if (blame.fault == nullptr) continue;
    own.score = blame.fault->score.mismatch.empty() ? blame.fault->score.worst : HUGE_VAL;
  }
  return scores;
}

Json node_json(const Model& model, int node, const NodeScore& own) {
  constexpr std::array kStates = {"unchecked", "agrees", "hidden", "wrong"};
  const SourceNode& source = model.nodes[node];
  // Three digits are all that can be drawn.
  const double score = std::strtod(fmt::format("{:.3g}", own.score).c_str(), nullptr);
  const bool has_name = !source.name.empty() || source.outputs.empty();
  return {{"at", node},
          {"index", source.index},
          {"op", shortened(source.op)},
          {"name", shortened(has_name ? source.name : model.tensors[source.outputs[0]].name)},
          {"state", kStates.at(static_cast<size_t>(own.state))},
          {"score", number_json(score)}};
}

/// In a long graph, each run of nodes is shown by its worst.
Json points_json(const Model& model, const std::vector<NodeScore>& scores) {
  Json points = Json::array();
  const size_t run = (scores.size() + kMostPoints - 1) / kMostPoints;
  for (size_t first = 0; first < scores.size(); first += run) {
    const auto nodes = std::span(scores).subspan(first, std::min(run, scores.size() - first));
    const auto worst = std::ranges::max_element(nodes);
    if (worst->state == NodeState::unchecked) continue;
    points.push_back(node_json(model, static_cast<int>(first + (worst - nodes.begin())), *worst));
  }
  return points;
}

/// The nodes within a few steps of `centre`, without those that only make constants.
std::set<int> nodes_around(const Model& model, int centre) {
  std::vector<std::vector<int>> before(model.nodes.size());
  std::vector<std::vector<int>> after(model.nodes.size());
  for (int node = 0; node < std::ssize(model.nodes); ++node) {
    for (const int operand : model.nodes[node].inputs) {
      const SourceTensor& tensor = model.tensors[operand];
      if (tensor.producer == kNone) continue;
      if (!tensor.is_constant) before[node].push_back(tensor.producer);
      after[tensor.producer].push_back(node);
    }
  }
  std::set<int> shown{centre};
  for (const auto* side : {&before, &after}) {
    std::vector<int> level{centre};
    for (int depth = 0; depth < kNeighbourDepth; ++depth) {
      for (const int node : std::exchange(level, {})) {
        for (const int next : (*side)[node]) {
          if (level.size() < kMostNeighbours && shown.insert(next).second) level.push_back(next);
        }
      }
    }
  }
  return shown;
}

Json neighbours_json(const Model& model, const Blame& blame, const std::vector<NodeScore>& scores) {
  const std::set<int> shown = nodes_around(model, blame.node);
  Json nodes = Json::array();
  for (const int node : shown) {
    std::set<int> from;
    for (const int operand : model.nodes[node].inputs) {
      const int producer = model.tensors[operand].producer;
      if (shown.contains(producer)) from.insert(producer);
    }
    Json entry = node_json(model, node, scores[node]);
    entry["from"] = from;
    entry["in_region"] = std::ranges::any_of(
        blame.tensors, [&](int tensor) { return model.tensors[tensor].producer == node; });
    nodes.push_back(std::move(entry));
  }
  return nodes;
}

}  // namespace

Json figures_json(const Model& model, const Findings& findings, const Summary& summary) {
  const std::vector<NodeScore> scores = node_scores(model, findings, summary);
  Json faults = Json::array();
  for (const Blame& blame : summary.wrong) {
    if (faults.size() == kMostFaultsDrawn) break;
    Json entry{{"node", node_json(model, blame.node, scores[blame.node])},
               {"graph", neighbours_json(model, blame, scores)}};
    if (const WrongNode* fault = blame.fault) {
      entry["tensor"] = shortened(model.tensors[fault->tensor].name);
      entry["mismatch"] = fault->score.mismatch;
      entry["error"] = error_json(fault->truth, fault->got, fault->score);
    }
    faults.push_back(std::move(entry));
  }
  const auto output = std::ranges::find(summary.outputs, Verdict::wrong, &OutputSummary::verdict);
  if (output != summary.outputs.end()) {
    const Tensor& got = output->trial->got[output->position];
    faults.push_back({{"tensor", shortened(output->name)},
                      {"mismatch", output->score().mismatch},
                      {"error", error_json(output->truth(), got, output->score())}});
  }
  return {{"limit", kScoreLimit},
          {"nodes", model.nodes.size()},
          {"scores", points_json(model, scores)},
          {"faults", faults}};
}

}  // namespace assay::page
