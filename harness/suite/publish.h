// The files that a run leaves in its results folder.
#pragma once

#include "harness/suite.h"
#include "harness/suite/outcome.h"

namespace assay::suite {

/// Removes the summaries of an earlier run, so that a run which is killed does not seem to have
/// passed. Its JSON stays: it may be this run's baseline. Throws if a report could not be written.
void clear_summaries(const SuiteReports& reports);

/// Writes every report, and removes the tensors of cases that no longer fail.
Report publish(const SuiteReports& reports, const Outcome& outcome);

}  // namespace assay::suite
