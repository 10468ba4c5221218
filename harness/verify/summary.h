// From the findings of every case to one verdict, and the facts that a report gives for it.
#pragma once

#include "harness/explain/diagnosis.h"
#include "harness/verify/findings.h"

namespace assay {

struct OutputSummary {
  std::string name;
  Verdict verdict = Verdict::agrees;
  const TrialResult* trial = nullptr;  // its worst
  size_t position = 0;                 // in that trial's lists
  double max_abs_error = 0;            // over all trials
  bool is_quantized = false;           // so errors are in steps

  const Score& score() const { return trial->scores[position]; }
  const Tensor& truth() const { return trial->truth[position]; }
};

struct Blame {
  const TrialResult* trial;
  int node;
  std::vector<int> tensors;
  const WrongNode* fault;  // none for a fault that taps hide
  std::vector<int> cures;  // the taps that hide it
};

struct Summary {
  Verdict verdict = Verdict::agrees;
  std::vector<OutputSummary> outputs;
  /// Each faulty node once, from the first trial in which it is wrong.
  std::vector<Blame> wrong;
  const TrialResult* first_wrong_trial = nullptr;
  int nodes_checked = 0;
  double worst_node_score = 0;
  /// The smallest gain on any one node (or, without taps, on any output) that is sure to show.
  double resolution = 0;
  /// Of quantized nodes that agree: how many, and their furthest element from its real value.
  int nodes_in_steps = 0;
  double worst_steps = 0;
  bool is_quantized = false;
  /// The profiles that give every quantized result bit for bit.
  std::vector<std::string_view> roundings;
  std::vector<std::string> notes;
  /// Of one wrong tensor, if it was asked for: see harness/verify/faults.h.
  std::optional<diagnosis::Diagnosis> diagnosis;
  int diagnosed = kNone;
};

/// Empty unless the run agrees at a lower precision.
std::string lower_precision_note(const Findings& findings);

/// It points into `findings`.
Summary summarize(const Model& model, const Findings& findings);

}  // namespace assay
