// What verifying a model found, before it is put into words.
#pragma once

#include "compare/node_check.h"
#include "harness/verify.h"

namespace assay {

/// A fault of a fused region, which vanishes when tensors inside it are tapped.
struct HiddenFault {
  int node = kNone;          // the last of the region
  std::vector<int> tensors;  // all that the region computes, in order
  std::vector<int> cures;    // the fewest taps that make it vanish
};

/// One step of one case.
struct TrialResult {
  int case_index = 0;
  int step = 0;
  std::string origin;
  Tensors inputs;

  // For each of `Findings::judged`, from the program as it ships.
  Tensors truth;
  Tensors got;
  std::vector<Score> scores;

  bool has_taps = false;
  NodeFindings nodes;
  /// The outputs equal those of a run whose every node is legal, or are within rounding of them.
  bool is_certified = false;
  /// The first step at which the backend legally went another way than the reference.
  int amplified_at = kNone;
  /// The outputs are wrong and no node is, because of these.
  std::vector<HiddenFault> hidden;

  /// Of quantized arithmetic, if there is any: see `Score::roundings`.
  std::optional<unsigned> roundings;

  bool is_wrong() const { return !nodes.wrong.empty() || !all_agree(scores); }
};

struct Findings {
  BackendInfo backend;
  Criteria criteria;
  std::shared_ptr<const pairing::Pairing> pairing;  // if the backend ran another file
  /// The finest at which all that is wrong would agree.
  std::optional<Precision> agrees_at;
  /// Nodes that are wrong only when the quantized tensors between them are tapped.
  std::vector<int> upset_by_taps;
  /// The model's outputs, then the operands of the nodes that are taken on trust.
  std::vector<int> judged;
  /// Opaque and random nodes, whose results are taken from the backend.
  std::vector<int> trusted;
  std::vector<TrialResult> trials;
  // Of a backend that is only a recording.
  bool is_recorded = false;
  bool lacks_inner_tensors = false;
  std::vector<std::string> notes;
  std::string failure;  // of the backend
};

}  // namespace assay
