// `assay op`: one operator, on the reference and on any backends side by side.
#pragma once

#include "backend/backend.h"
#include "harness/report.h"
#include "harness/workload.h"

namespace assay {

struct OpOptions {
  /// "onnx.Resize@19", "tflite.CONV_2D" or "canonical.softmax". A format alone lists its operators.
  std::string op;
  std::vector<std::string> arguments;  // NAME=VALUE
  bool help = false;                   // describes the operator
  int results = 0;                     // 0 for those that the operator must give

  /// With a model, `node` of it stands for `op`. Its seed and rounding apply in either case.
  WorkloadOptions from;
  std::string node;

  std::vector<std::string> backends;
  BackendOptions backend;  // all but the spec
  std::string at;          // "0,3" or "Y[0,3]": an element to explain
  std::string out;         // where to keep the model; its inputs go beside it
};

Report run_op(const OpOptions& options, const Progress& progress = {});

}  // namespace assay
