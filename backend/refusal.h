// The one failure that a runner outlives.
#pragma once

#include "backend/backend.h"

namespace assay {

/// The backend said that it cannot do this, and takes further requests.
struct BackendRefusal : BackendFailure {
  using BackendFailure::BackendFailure;
};

}  // namespace assay
