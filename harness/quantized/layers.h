// How far each layer of a quantized model is from its float original.
#pragma once

#include <cmath>

#include "compare/metrics.h"
#include "harness/subject.h"

namespace assay {

/// SNR, cosine and error are those of the worst case; the matches are means over the cases.
struct LayerError {
  int tensor = kNone;  // in the original
  int twin = kNone;    // in the quantized model
  bool is_output = false;
  std::string mismatch;  // why the two cannot be compared; then there are no figures
  double snr_db = HUGE_VAL;
  double best_snr_db = -HUGE_VAL;
  /// How far the SNR is below that of the layer's worst input. NaN if none has a finite one.
  double lost_db = NAN;
  double cosine = 1;
  double max_abs_error = 0;
  /// The share of the k largest elements that are at the same places. NaN with fewer than k.
  double top1_match = 0;
  double top5_match = 0;
  int64_t beyond_tolerance = 0;
};

/// The two models, and the first step of each case as each of them takes it.
struct ModelPair {
  const Model& original;
  const Workload& quantized;
  std::vector<int> twins;  // for each of the original's tensors
  std::function<Tensors(int case_index)> original_inputs;
};

/// The original runs on the reference, and the quantized model on `subject`. Every output is
/// listed, and with `with_inner` each other layer that has a twin of its shape. The worst comes
/// first.
std::vector<LayerError> measure_layers(const ModelPair& models, Subject& subject, bool with_inner,
                                       const Tolerance& tolerance);

}  // namespace assay
