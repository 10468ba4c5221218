// One self-contained HTML page: a JSON report, and the script that draws it.
#pragma once

#include <istream>

#include "harness/verify.h"

namespace assay::page {

/// `json` is a suite's results, or one case of them.
void write_page(const std::string& path, std::istream& json);

/// `verify`, which also writes `options.html`.
Report verify_with_page(const VerifyOptions& options, const Progress& progress);

/// Adds `figures` to a report on these findings.
void add_figures(const Model& model, const Findings& findings, Report& report);

}  // namespace assay::page
