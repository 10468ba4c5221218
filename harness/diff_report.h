// What `diff` found, and how it is told.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/metrics.h"
#include "harness/report.h"
#include "store/tensor_file.h"

namespace assay {

struct TensorDiff {
  std::string name;
  Slot slot;                       // its role is stated only if several roles are compared
  std::string type;                // "f32[1,384]"; empty if it is missing
  std::string mismatch;            // a difference other than in values, in words
  std::optional<Metrics> metrics;  // if the elements could be paired

  bool is_wrong() const { return !mismatch.empty() || (metrics && metrics->failing > 0); }
};

struct FileDiff {
  std::string a, b;
  Tolerance tolerance;
  std::vector<TensorDiff> tensors;
  std::vector<std::string> notes;
};

Report report_diff(const FileDiff& diff);

}  // namespace assay
