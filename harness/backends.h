// `assay backends`: what each runner says when it is really started.
#pragma once

#include "backend/backend.h"
#include "harness/report.h"

namespace assay {

/// Every built-in backend if `options` names none, and then nothing is installed. A named one that
/// cannot start has failed.
Report list_backends(const BackendOptions& options);

}  // namespace assay
