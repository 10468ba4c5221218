// `assay passes`: judges the program after each pass of a compiler or a tool, and names the guilty.
#pragma once

#include "harness/verify.h"

namespace assay {

/// At most one of `backend.spec`, `tool` and `chain`. With none, the format's own runtime.
struct PassesOptions {
  WorkloadOptions workload;
  BackendOptions backend;           // its time limit is the tool's too
  std::string tool;                 // a command with {in}, {out} and perhaps {pass}
  std::vector<std::string> passes;  // the tool's, in order
  std::vector<std::string> chain;   // the model after each pass
  std::optional<double> atol;
  std::optional<double> rtol;
  std::string out;  // a folder for the graph before and after each guilty pass; may be empty
};

Report passes(const PassesOptions& options, const Progress& progress = {});

}  // namespace assay
