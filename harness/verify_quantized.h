// `assay verify FLOAT --against QUANTIZED`. Quantization error is no fault of rounding, so the
// backend is judged on the quantized file itself, and the distance from the original is measured.
#pragma once

#include "harness/verify.h"

namespace assay {

/// Whether `options.against` is quantized further than the model.
bool is_against_quantized(const VerifyOptions& options);

Report verify_quantized(const VerifyOptions& options, const Progress& progress);

}  // namespace assay
