// `assay golden`: inputs, true values and honest bounds, for tests that run without assay.
#pragma once

#include "harness/report.h"
#include "harness/workload.h"

namespace assay {

struct GoldenOptions {
  /// Its model may be a stored golden file, which is then only written in another format.
  WorkloadOptions workload;
  std::string precision;  // what the code under test computes float32 tensors in; fp32 if empty
  bool layers = false;
  bool direct_convolution = false;  // no room for Winograd's
  bool without_model = false;
  std::string out;
  /// h5, npz, raw, onnx, nnpackage, c or gtest. If empty, the extension of `out` decides.
  std::string format;
};

Report golden(const GoldenOptions& options, const Progress& progress = {});

}  // namespace assay
