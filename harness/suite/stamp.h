// What a result depends on, as one digest, so that a run resumes only what is unchanged.
#pragma once

#include "harness/suite/case.h"

namespace assay::suite {

/// Keeps what it has learned of each backend's files.
class Stamper {
 public:
  /// Of assay's build, the settings, the content of the model and its inputs, what the runner says
  /// it is, and the sizes and dates of: the watched files, every file that a command names, and the
  /// Python's folder of packages.
  std::string stamp(const SuiteCase& one, const std::string& model_digest, const Workload& workload,
                    const BackendInfo& runner);

 private:
  std::map<std::string, std::string> surroundings_;
};

}  // namespace assay::suite
