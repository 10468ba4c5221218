// The reference in the place of a backend, to judge a model that a tool has rewritten with no
// runtime involved.
#pragma once

#include "backend/backend.h"
#include "loader/load.h"

namespace assay {

/// What `start_backend` and `--backend` call it.
constexpr std::string_view kReferenceBackend = "reference";

/// A model that breaks its format's rules is a BackendFailure. One that assay cannot compute is
/// Unsupported, since that is no fault of the model.
std::unique_ptr<Backend> reference_backend();

using FedTypes = std::vector<std::pair<std::string, Type>>;

/// `path` is what `write_program` gave for `program`.
LoadedModel load_program(const Program& program, const std::string& path, const FedTypes& fed = {});

}  // namespace assay
