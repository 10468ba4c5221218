// results.json and baseline.json, which users keep for years. docs/suite.md has their fields.
#pragma once

#include "harness/suite/outcome.h"

namespace assay::suite {

/// Goes up only if an older assay would misread a file. Every earlier version stays readable.
constexpr int kResultsVersion = 1;

void write_results(const std::string& path, const Outcome& outcome);
/// Only what `--baseline` needs, a case a line, so that it can be kept under version control.
void write_baseline(const std::string& path, const Outcome& outcome);

/// Either file, or the folder that holds them. Skipped cases are handed over too. Errors name the
/// file.
RunAbout read_results(const std::string& path, const std::function<void(CaseResult)>& take);

}  // namespace assay::suite
