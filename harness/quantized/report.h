// Joins the verdict on a quantized model with what quantizing has cost.
#pragma once

#include "harness/quantized/layers.h"
#include "harness/report.h"

namespace assay {

/// `on_backend` is the report of verifying the quantized model by itself. With `has_tolerance`, an
/// output beyond it is wrong.
Report report_quantization(const Report& on_backend, const ModelPair& models,
                           const std::vector<LayerError>& layers, bool has_tolerance);

}  // namespace assay
