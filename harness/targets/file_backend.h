// `file:COMMAND`: a tool that reads a model and its inputs from files, and writes its outputs.
#pragma once

#include "backend/backend.h"

namespace assay {

constexpr std::string_view kFilePrefix = "file:";

/// Throws InvalidInput unless the command has a field for the model, the inputs and the outputs.
std::unique_ptr<Backend> file_backend(const BackendOptions& options);

}  // namespace assay
