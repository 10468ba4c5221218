// Judges each node, or each region between taps, on the values that the backend really gave it.
//
// Nothing is inherited, so this names every faulty node. Taps are judged as they arrive and dropped
// once nothing can need them, so no tensor is held for long.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compare/region_judge.h"
#include "ir/model.h"

namespace assay {

struct WrongNode {
  int node = kNone;          // in `Model::nodes`: the last of its region
  std::vector<int> tensors;  // all that the region computes, in order
  int agreeing_before = 0;
  // Its worst result.
  int tensor = kNone;
  Score score;
  int64_t wrong_elements = 0;
  Tensor truth;  // these, and all of `score.wrong`, are kept for the first few wrong nodes only
  Tensor got;
  ValueIds given;  // the taps and inputs that the region starts from
  Tensors operands;
};

struct NodeFindings {
  std::vector<WrongNode> wrong;
  /// The lower precisions at which every wrong node agrees, the finest first.
  std::vector<Precision> agrees_at;
  int checked = 0;        // nodes with some element that was really checked
  double worst = 0;       // the highest score among the nodes that agree
  double resolution = 0;  // the coarsest among them
  int coarsest = kNone;
  int in_steps = 0;          // the quantized nodes among them
  double worst_steps = 0;    // from a real value
  unsigned roundings = ~0U;  // see `Score`
  // Nodes, in `Model::nodes`.
  std::vector<int> fast;       // agree as fast convolutions
  std::vector<int> fused;      // agree only from taps further upstream
  std::vector<int> disowned;   // their taps are wrong, but are not what their consumers saw
  std::vector<int> undefined;  // have elements that were left out
  std::vector<int> unjudged;   // the reference could not compute them from the taps
  /// The taps that steps gave, each with the `fingerprint` of its value.
  std::vector<std::pair<int, size_t>> steps;
  /// The nodes that count in `checked`, each with its score.
  std::vector<std::pair<int, double>> scores;
};

/// 0 for floats that are not all whole: those passed through the step, and differ by rounding too.
size_t fingerprint(const Tensor& tensor);

class NodeCheck {
 public:
  /// `taps` are in `Model::tensors`, in order. `direct`, by canonical node, learns which
  /// convolutions use the direct sum.
  NodeCheck(const Model& model, std::vector<int> taps, const Criteria& criteria,
            std::vector<bool>& direct);

  /// A step after the first goes on from the state that the last one's taps lead to.
  void begin(int step, const Tensors& inputs);
  /// Each tap in turn. An absent tensor is a tap that the backend did not give.
  void receive(size_t position, Tensor tensor);
  NodeFindings finish();

 private:
  struct Attempt;
  std::optional<Attempt> attempt(const std::vector<int>& results, const Tensors& got,
                                 const std::unordered_set<int>& reopened,
                                 const Criteria& criteria) const;
  std::optional<Attempt> from_upstream(int node, const std::vector<int>& results,
                                       const Tensors& got, const std::optional<Attempt>& first,
                                       const Criteria& criteria) const;
  void try_lower_precisions(int node, const std::vector<int>& results, const Tensors& truth,
                            const Tensors& got);
  std::unordered_set<int> upstream_of(int node, int depth) const;
  void judge(int node, const std::vector<int>& results, const Tensors& got);
  void record_agreement(int node, const Attempt& agreed);
  void record_fault(int node, const std::vector<int>& results, const Tensors& got,
                    const Attempt& first);

  const Model& model_;
  std::vector<int> taps_;
  Criteria criteria_;
  std::vector<bool>& direct_;
  std::vector<std::vector<int>> expiring_;  // by position: the taps that nothing later needs

  CarriedState state_;
  std::unordered_map<ValueId, Tensor> held_;
  std::vector<int> pending_;
  Tensors pending_values_;
  std::unordered_set<int> barriers_;          // nodes that a region never extends through
  std::unordered_set<ValueId> replaced_;      // taps of another shape, held as their true values
  std::unordered_set<ValueId> confirmed_;     // a consumer agrees on this very tap
  std::unordered_set<ValueId> contradicted_;  // a consumer agrees only without it
  NodeFindings findings_;
};

}  // namespace assay
