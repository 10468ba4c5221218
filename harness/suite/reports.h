// A run's outcome for people, and for CI servers.
#pragma once

#include "harness/suite/outcome.h"

namespace assay::suite {

/// For the terminal: the counts, and what is new. `where` is the report to look at next.
std::string summary_text(const Outcome& outcome, const std::string& where);
/// Short enough for a CI server's summary page, however many cases fail.
std::string summary_markdown(const Outcome& outcome);
/// A known fault is a skipped test, so that only news turns a build red.
void write_junit(const std::string& path, const Outcome& outcome);

}  // namespace assay::suite
