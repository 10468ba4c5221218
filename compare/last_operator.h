// The cheap way to judge a region: by the noise rule of the operator that made its result.
//
// That noise is a lower bound on the region's, and all of it if nothing else there rounds.
#pragma once

#include <optional>

#include "compare/score.h"
#include "interpreter/interpreter.h"

namespace assay {

// Winograd F(4,3) and F(6,3) in float32 reach 79 on this scale, with a root mean square of 2.2.
// Weights rounded to float16 reach at least 570, with a root mean square of 110.
constexpr double kFastWorst = 128;

/// Runs a region, and keeps what it takes to ask its last operator for its noise.
class LastOperator final : public Interpreter {
 public:
  struct Verdict {
    Score score;
    bool is_fast = false;   // it agrees only as a fast convolution
    bool has_gain = false;  // see `NarrowProduct`
    int direct = kNone;     // the canonical node of a convolution that agrees without that
  };

  /// Before saying wrong, it walks the sums of the wrong elements and allows for a fast algorithm.
  Verdict judge(const Tensor& truth, const Tensor& got, const Criteria& criteria) const;

  /// For a result that is yet to be seen, and that `is_complete_for`: what lies at the centre of
  /// the legal values, and the envelope with every sum walked.
  std::pair<Tensor, Envelope> legal_range(const Criteria& criteria) const;

  /// Whether `judge` knows all the noise of `truth`, so that shadows would add nothing.
  bool is_complete_for(const Tensor& truth, const Precision& precision) const;
  bool saw_arithmetic() const { return arithmetic_ > 0; }
  bool saw_step() const { return saw_step_; }
  /// Whether such a step's operand came from the model's inputs, and not only from constants.
  bool saw_step_on_data() const { return saw_step_on_data_; }
  /// Whether only the last operator rounds anything that comes from the model's inputs.
  bool rounds_only_last() const { return inexact_on_data_ == 1; }
  /// Whether arithmetic followed a step, so that one flip can move any element.
  bool saw_inner_step() const { return saw_inner_step_; }
  /// Whether quantized arithmetic gave integers.
  bool saw_rounding() const { return saw_rounding_; }
  /// Whether such arithmetic, or a hybrid product, made `truth`.
  bool rounded(const Tensor& truth) const;
  bool saw_random() const { return saw_random_; }

  /// What the `saw_` functions say, so that it can be kept with the results of a run.
  Tensor sightings() const;
  void set_sightings(const Tensor& kept);

 private:
  Tensors evaluate(const Graph& graph, int index, Tensors& operands) override;
  bool made(const Tensor& truth) const;
  Tensor sigma(const Noise& target) const;
  Verdict by_noise_rule(const Tensor& truth, const Tensor& got, Envelope envelope,
                        const Criteria& criteria) const;
  std::optional<Score> as_fast_algorithm(const Tensor& got, Noise target,
                                         const Criteria& criteria) const;

  int depth_ = 0;
  int steps_ = 0;  // that did more than rename a buffer
  int arithmetic_ = 0;
  int inexact_ = 0;  // operators whose results honest kernels may differ in
  int inexact_on_data_ = 0;
  bool saw_step_on_data_ = false;
  bool saw_rounding_ = false;
  bool saw_step_ = false;
  bool saw_inner_step_ = false;
  bool saw_random_ = false;

  const Graph* graph_ = nullptr;
  int index_ = kNone;
  Tensors operands_;
  Types types_;
  Tensor result_;
};

}  // namespace assay
