// How far shadows stray from the true value of one tensor, and the envelope that follows.
#pragma once

#include <vector>

#include "compare/score.h"

namespace assay {

class Spread {
 public:
  explicit Spread(const Tensor& truth) : truth_(truth), flat_(flattened(truth)) {}

  /// A probe is a shadow with louder noise. It shows what rounding can reach across a kink or a
  /// step, but not how far it typically goes. A shadow with other sizes is ignored.
  void add(const Tensor& shadow, bool is_probe);

  /// Sigma is the largest of: the shadows' root-mean-square distance; the same over all elements
  /// of the binade, since few samples make a poor estimate; and what makes legal the furthest that
  /// any shadow went. An element where a shadow and the truth are not both finite, or not both the
  /// same infinity or NaN, is left open.
  ///
  /// An element that shadows and probes all move equally far, if at all, lies at a step. Louder
  /// noise takes it no further, so its own root mean square does not count.
  ///
  /// `mixes_flips` says that sums follow a step. If flips showed, the backend's may lie elsewhere
  /// than the shadows', so every element may go as far as any did.
  Envelope envelope(bool mixes_flips) const;

 private:
  Tensor truth_;
  Tensor flat_;
  int shadows_ = 0;
  int probes_ = 0;
  std::vector<double> squares_;
  std::vector<double> furthest_;
  std::vector<uint8_t> is_varied_;  // it has moved by more than one distance
};

}  // namespace assay
