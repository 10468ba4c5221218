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

/// Throws InvalidInput for a name or syntax that is wrong.
Launch plan_launch(const BackendOptions& options);

std::vector<std::string> built_in_backends();

/// The Python that a runner on this machine gets when the options name none.
std::string local_python();

}  // namespace assay
