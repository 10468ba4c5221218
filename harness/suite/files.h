// The files of a case: patterns, and what lies beside a model by custom.
#pragma once

#include "harness/suite/case.h"

namespace assay::suite {

/// The paths that match, in natural order and spelled as `pattern` is, which is relative to
/// `folder`. `*`, `?` and `[...]` are the shell's, and `**` stands for any number of folders.
std::vector<std::string> matching_paths(const std::string& folder, const std::string& pattern);

/// Every model under `folder`, in natural order and relative to it. Hidden folders and `left_out`
/// are passed over.
std::vector<std::string> models_under(const std::string& folder, const std::string& left_out);

/// The case with real paths in place of fields and patterns, still relative to its folder.
/// Throws InvalidInput if a pattern matches nothing.
SuiteCase with_files_found(SuiteCase one);

}  // namespace assay::suite
