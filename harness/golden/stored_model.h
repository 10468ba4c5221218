// The model within a golden file: its files as the user has them, and the way back to a workload.
#pragma once

#include "harness/workload.h"
#include "store/golden_file.h"

namespace assay {

/// Sets the files, their hash, and how the model was loaded.
void store_model(const WorkloadOptions& options, const LoadedModel& model, GoldenAbout& about);

/// What gives the cases of a golden file again, with the model at its recorded path.
WorkloadOptions stored_options(const std::string& path, const Golden& golden);
/// On the embedded model, which takes the place of `options.model`.
Workload embedded_workload(WorkloadOptions options, const GoldenAbout& about);
/// On `options.model`, which must be the one that the file was made from.
Workload matching_workload(const WorkloadOptions& options, const GoldenAbout& about);

}  // namespace assay
