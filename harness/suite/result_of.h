// From the report of a judging command to the result of a case.
#pragma once

#include "harness/suite/case.h"

namespace assay::suite {

CaseResult result_of(const SuiteCase& one, const Report& report);

/// For a planned case whose worker gave no result. It has the command.
CaseResult interrupted_result(const SuiteCase& planned, int exit_status, const std::string& how,
                              const std::string& message);

/// How a backend failed, in a word that stays the same from night to night.
std::string failure_kind(std::string_view message);

/// A shell command that repeats the case, from its folder. Its files must have been found.
std::string command_of(const SuiteCase& one);

}  // namespace assay::suite
