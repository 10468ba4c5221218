// A user's model-to-model tool: a shell command with {in}, {out} and perhaps {pass}.
#pragma once

#include "backend/backend.h"

namespace assay {

/// The tool crashed, hung, exited with an error or wrote nothing. The message has its own words.
struct ToolFailure : BackendFailure {
  using BackendFailure::BackendFailure;
};

class Tool {
 public:
  /// Throws InvalidInput unless the command has {in} and {out}.
  Tool(std::string command, double timeout_seconds);

  bool takes_pass() const;

  /// Gives the tool a copy of `model`, so that it cannot harm the original, and returns the path of
  /// what it wrote. Both lie under `folder`, which is emptied first; see `ScratchFolder`. Throws
  /// ToolFailure, or InvalidInput if the shell finds no such program.
  std::string apply(const Program& model, const std::string& folder,
                    const std::string& pass = "") const;

 private:
  std::string command_;
  double timeout_seconds_;
};

}  // namespace assay
