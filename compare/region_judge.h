// Judges a region of a graph on given inputs: one node, a fused group, or the whole model.
//
// It is lazy. A result that is within the last operator's own noise needs no shadow, and one within
// one shadow's envelope needs no more. But few samples make a poor envelope, so "wrong" takes 32.
#pragma once

#include <vector>

#include "compare/carried_state.h"
#include "compare/last_operator.h"
#include "compare/run_memory.h"
#include "compare/spread.h"

namespace assay {

class RegionJudge {
 public:
  /// Computes the true values. `graph` and `direct` (see `ShadowOptions`) must outlive the judge.
  RegionJudge(const Graph& graph, Region region, Tensors inputs, const Criteria& criteria,
              const std::vector<bool>* direct = nullptr, CarriedState state = {},
              RunMemory memory = {});

  const Region& region() const { return region_; }
  const Tensors& truth() const { return truth_; }
  const LastOperator& run() const { return run_; }

  /// Forgets the shadows, and judges at this precision from now on.
  void use_precision(const Precision& precision);

  /// Adds the next round of shadows. False if there is none left.
  bool sharpen();
  /// Adds every careful shadow, for a result that is yet to be seen.
  void sharpen_fully();
  /// Of one result, by the shadows so far. There must have been a round.
  Envelope envelope(size_t result) const;
  /// `got` against `centres` (the true values, as a rule), by the shadows so far.
  std::vector<Score> scores(const Tensors& centres, const Tensors& got) const;

  enum class Effort : uint8_t { first_look, careful_look, full };
  /// Adds shadows until `got` agrees, or `effort` is spent, or more could not help.
  std::vector<Score> judge_by_shadows(const Tensors& got, Effort effort);

  struct Verdict {
    std::vector<Score> scores;
    bool is_fast = false;
    bool has_gain = false;
    int direct = kNone;
  };
  /// The last operator's rule first, then shadows.
  Verdict judge(const Tensors& got);

  /// As `Score::roundings`, for the whole region.
  unsigned matching_roundings(const Tensors& got) const;

 private:
  unsigned matching_inner_roundings(const Tensors& got) const;
  Tensors recall(const std::string& name, const std::function<Tensors()>& compute) const;
  Tensors run_shadow(const ShadowOptions& options);
  void add_shadow(uint64_t seed, double amplitude, bool careful);
  bool is_tail_of_fast_convolution(const Score& score) const;
  bool is_settled(const std::vector<Score>& scores) const;

  const Graph& graph_;
  Region region_;
  Tensors inputs_;
  Criteria criteria_;
  const std::vector<bool>* direct_;
  CarriedState state_;
  RunMemory memory_;
  LastOperator run_;
  bool has_run_ = false;  // otherwise `run_` has only its sightings
  Tensors truth_;
  std::vector<Spread> spreads_;
  WalkedSums walked_;  // only while shadows are being added, as it is large
  size_t rounds_ = 0;
  uint64_t seeds_ = 0;
};

bool all_agree(const std::vector<Score>& scores);
/// Whether an envelope is too wide to be mere rounding, so that it could hide a fault.
bool is_coarse(const std::vector<Score>& scores);

}  // namespace assay
