// Writes a reduced case as a folder that can be attached to a bug report, and says what it holds.
#pragma once

#include "harness/reduce/search.h"

namespace assay::reducing {

/// The user's model, for the report.
struct Original {
  std::string path;
  int64_t nodes = 0;
};

Report write_case(const ReduceOptions& options, const Original& original, const Search& search);

}  // namespace assay::reducing
