// Compares the results in two tensor files, of any formats.
#pragma once

#include <optional>
#include <string>

#include "harness/report.h"

namespace assay {

/// Exact, unless a tolerance is given: |a - b| <= atol + rtol * |b|.
struct DiffOptions {
  std::string a, b;
  std::optional<double> atol, rtol;
  std::string object;  // if given, only the tensors at or under this path, as h5diff takes it
};

Report diff(const DiffOptions& options);

}  // namespace assay
