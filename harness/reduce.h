// `assay reduce`: the smallest model that fails in the same way, with all that a bug report needs.
#pragma once

#include "backend/backend.h"
#include "harness/report.h"
#include "harness/specimen.h"

namespace assay {

struct ReduceOptions {
  WorkloadOptions workload;
  /// With `tool`, it runs the tool's result, which the reference does otherwise.
  BackendOptions backend;
  std::string tool;   // a model-to-model command with {in} and {out}
  std::string check;  // a command with {model} and perhaps {inputs}, which fails on a faulty model
  /// A failure is the same one if its message has this text. Empty to compare the messages.
  std::string match;
  bool nodes_only = false;  // leaves shapes and values as they are
  double seconds = 600;     // after which the best so far is written
  std::string out;          // a folder
};

/// The status is 0 if a case that still fails was written, and 4 if there is none.
Report reduce_model(const ReduceOptions& options, const Progress& progress = {});

/// The same for a model in memory, on a backend that the caller keeps. `options.workload` is not
/// used, and `name` is what the report calls the model.
Report reduce_specimen(const Specimen& specimen, const std::string& name, Backend& backend,
                       const ReduceOptions& options, const Progress& progress = {});

}  // namespace assay
