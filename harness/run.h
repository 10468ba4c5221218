// `assay run`: computes a model's tensors, on the reference or on a backend, and stores them.
#pragma once

#include "backend/backend.h"
#include "harness/report.h"
#include "harness/workload.h"
#include "store/tensor_file.h"

namespace assay {

struct RunOptions {
  WorkloadOptions workload;
  BackendOptions backend;       // the reference if it names none
  bool all = false;             // every node's results, not only the outputs
  std::string out;              // may be empty
  std::string inputs_out;       // a file for the inputs alone; may be empty
  Layout layout = Layout::own;  // of both files
};

Report run(const RunOptions& options, const Progress& progress = {});

}  // namespace assay
