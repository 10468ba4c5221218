// `assay backends --template` and `--test`: for those who bring a runtime of their own.
#pragma once

#include "backend/backend.h"
#include "harness/report.h"
#include "harness/workload.h"

namespace assay {

Report template_report(const std::string& name);

/// Wrong if an answer is, failed if the runner broke or refused what any must do, and inconclusive
/// if no model could be made in a format that it reads.
Report test_backend(const BackendOptions& options, const Progress& progress = {});

}  // namespace assay
