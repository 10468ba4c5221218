// `assay inspect`: what a model holds, and what assay makes of it. Nothing is run.
#pragma once

#include <string>
#include <vector>

#include "harness/report.h"

namespace assay {

struct InspectOptions {
  std::string model;
  std::string weights;
  std::string signature;
  std::vector<std::string> outputs;
  std::vector<std::string> shapes;  // as for generated inputs
  bool tensors = false;
  bool source = false;
  bool canonical = false;
  std::string dot;  // a path, or "-" for the report's text to be the drawing
};

/// Unsupported operators are part of the report, not an error.
Report inspect(const InspectOptions& options);

}  // namespace assay
