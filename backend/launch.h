// From the user's words for a backend to the command that starts its runner.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/process.h"

namespace assay {

struct Launch {
  Command command;
  std::string preamble;  // for its input, ahead of the protocol: a Python runner's source
  std::map<std::string, std::string> options;  // the runner checks them
};

/// Whether one runner compiles here, and another runs the result through `via`. Then `plan_launch`
/// plans the second.
bool compiles_on_host(const BackendOptions& options);

/// Throws InvalidInput for a name or syntax that is wrong.
Launch plan_launch(const BackendOptions& options);

std::vector<std::string> built_in_backends();

/// Under scripts/assay, a list in scripts/requirements is installed on first use. If that fails,
/// the runner says what it lacks: its Python may well be on another machine.
void install_if_missing(const std::string& packages);

/// The Python that a runner on this machine gets when the options name none.
std::string local_python();

}  // namespace assay
