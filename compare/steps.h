// Judges quantized arithmetic, which honest kernels round in different ways.
//
// An element is legal within half a step of the real value on the same operands, plus the slack of
// its operator. It is also legal no further from that value than a named rounding puts it, which
// covers what TFLite's tables and fixed-point routines lose.
#pragma once

#include "compare/score.h"
#include "interpreter/interpreter.h"
#include "kernels/fixed/rounded.h"

namespace assay {

/// `truth` is what `op` gives for `call`. `got` has its type and sizes.
Score score_rounded(const Rounded& op, const Call& call, const Tensor& truth, const Tensor& got,
                    const Criteria& criteria);

/// What `score_rounded` holds a result to: a centre, as f64, and the envelope around it.
std::pair<Tensor, Envelope> rounded_range(const Rounded& op, const Call& call, const Tensor& truth,
                                          const Criteria& criteria);

/// Runs a graph as if it had been loaded with another rounding.
class WithRounding final : public Interpreter {
 public:
  explicit WithRounding(Rounding rounding) : rounding_(rounding) {}

 private:
  Tensors evaluate(const Graph& graph, int index, Tensors& operands) override;

  Rounding rounding_;
};

}  // namespace assay
