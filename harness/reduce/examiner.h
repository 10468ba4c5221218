// Finds how a model fails: on a backend that stays alive, through a tool, or by a user's command.
#pragma once

#include <optional>

#include "backend/process.h"
#include "harness/reduce.h"
#include "harness/reduce/symptom.h"
#include "harness/tool.h"
#include "harness/verify/verification.h"

namespace assay::reducing {

class Examiner {
 public:
  /// `backend` is null if and only if a command is the judge.
  Examiner(const ReduceOptions& options, Backend* backend);

  Symptom examine(const Workload& workload, Depth depth);

  /// For tensors behind an operator that assay does not know: the backend's values, or zeros if it
  /// gives none. Throws Unsupported if even a shape is unknown.
  Tensors stand_ins(const Workload& workload, const std::vector<int>& tensors);

 private:
  Symptom by_command(const Workload& workload);
  Symptom on_backend(const Workload& workload, Depth depth, const std::string& against);
  /// Gives the path of the tool's result. A model that it has just seen is not run through again.
  const std::string& rewrite(const Program& program);

  const ReduceOptions& options_;
  Backend* backend_;
  bool gives_values_ = true;
  std::optional<Tool> tool_;
  std::optional<ScratchFolder> scratch_;
  Bytes last_model_;
  std::string last_result_;
};

}  // namespace assay::reducing
