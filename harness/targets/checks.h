// The checks of `assay backends --test`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace assay::targets {

/// The runner answered, and its answer is wrong.
struct WrongAnswer : Error {
  using Error::Error;
};

struct Check {
  std::string group;  // "framing", "models", "types", "taps" or "reset"
  std::string name;
  /// A runtime need not have every type or operator. Without the others, nothing can be verified.
  bool may_be_refused = false;
  /// Throws unless it passes. Unsupported means that it does not apply.
  std::function<void()> run;
};

/// These send what assay itself never does, so each talks to a runner of its own.
std::vector<Check> framing_checks(const BackendOptions& options);

/// These run small models in the first of `formats` that they can be written in. Empty if there is
/// none. `backend` must outlive them.
std::vector<Check> model_checks(Backend& backend, const std::vector<std::string>& formats);

}  // namespace assay::targets
