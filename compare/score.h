// Scores a backend's tensor against the true one, element by element.
//
// An element's envelope is its sigma, plus half a roundoff for the reference's own rounding, plus
// a floor that lets subnormals be flushed. Its score is its error in envelopes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/metrics.h"
#include "interpreter/precision.h"

namespace assay {

/// Honest runtimes score at most about 4, and a detour through float16 several hundred.
constexpr double kScoreLimit = 8;

/// What a backend is held to.
struct Criteria {
  Precision precision;
  /// For those whose contract demands one: it takes the place of the noise rules.
  std::optional<Tolerance> tolerance;
  /// Quantized results must be those of the reference's own rounding, to the bit.
  bool is_rounding_demanded = false;
  /// Wrong results are judged again at each lower precision, to name one that explains them.
  bool names_lower_precision = false;
};

struct Envelope {
  Tensor sigma;  // f64; none means 0
  Tensor open;   // bool: elements that any value is right for; none means none
  /// False for results that are only moved or cast, which have one right answer.
  bool is_rounded = true;
};

struct Score {
  /// How the backend's tensor differs in type or shape, or that it is missing. If so, nothing else
  /// here is set.
  std::string mismatch;
  double worst = 0;  // infinite for NaN or infinity against a number, and for an exact result
  int64_t worst_at = 0;
  double got = 0;  // at the worst element
  double truth = 0;
  double envelope = 0;
  double max_abs_error = 0;  // between finite elements
  int64_t max_error_at = 0;
  std::vector<int64_t> wrong;  // the positions that score above the limit
  int64_t far_out = 0;         // how many score above its square
  int64_t checked = 0;         // elements that are neither left open nor NaN on both sides
  int64_t left_out = 0;
  /// A gain of this size on the whole tensor is sure to show.
  double resolution = 0;
  /// A quantized result was held to its real value, which `truth` then is. Errors are in steps.
  bool is_in_steps = false;
  /// Bit i: the result may be that of `kRoundings[i]`.
  unsigned roundings = ~0U;

  bool agrees() const { return mismatch.empty() && wrong.empty(); }
};

/// What every envelope adds to sigma: floor + relative·|y|.
struct Allowance {
  double relative = 0;
  double floor = 0;
};
Allowance allowance_for(DType dtype, const Envelope& envelope, const Criteria& criteria);

/// Empty if `got` has the form, type and sizes of `truth`.
std::string describe_mismatch(const Tensor& truth, const Tensor& got);

/// A list's items end to end, and any other tensor as it is.
Tensor flattened(const Tensor& value);

Score score(const Tensor& truth, const Tensor& got, const Envelope& envelope,
            const Criteria& criteria);

}  // namespace assay
