// What the reference and the backends gave for one operator, and how that is shown.
#pragma once

#include "harness/verify/findings.h"

namespace assay::op {

struct BackendOutcome {
  std::string label;  // as the user named it
  Verdict verdict = Verdict::agrees;
  Findings findings;
  std::string json;  // that of `verify`

  /// Absent if the backend failed.
  Tensor got(size_t output) const;
  const Score* score(size_t output) const;
};

struct Outcome {
  Tensors inputs;
  Tensors truth;
  /// The operator can turn one rounding into a large change, or leaves elements open.
  bool has_step = false;
  bool is_quantized = false;
  std::vector<BackendOutcome> backends;

  /// The worst of the backends'.
  const BackendOutcome* worst() const;
};

/// The verdict, and the values side by side. Of a large result, those around its worst element.
std::string outcome_text(const Model& model, const Outcome& outcome);

/// Why a resize may take either of two cells for this element. Empty if that is not the cause.
std::string coordinate_on_step(const Model& model, const Tensors& inputs, int64_t position);

}  // namespace assay::op
