// The command line, turned into a job of the harness.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/report.h"
#include "harness/workload.h"

namespace assay {

struct Invocation {
  std::function<Report(const Progress&)> job;
  std::string json;  // a path, "-" for standard output, or empty
  int threads = 0;
  std::vector<std::string> custom_models;  // OPERATOR=FILE.onnx
  std::vector<std::string> plugins;
  /// Set if there is no job: help or an error has been printed.
  std::optional<int> exit_status;
};

Invocation parse_arguments(int argc, char** argv);

}  // namespace assay
