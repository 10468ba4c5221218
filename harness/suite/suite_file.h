// Reads a suite's TOML file. docs/suite.md has its keys.
#pragma once

#include "harness/suite/case.h"

namespace assay::suite {

struct BackendEntry {
  std::string name;  // empty: made from the rest
  std::string spec;  // empty: the format's own runtime
  // Each of these is the group's if it is empty or 0.
  std::string python;
  std::string via;
  std::string precision;
  std::string resource;
  double timeout_seconds = 0;
};

/// A `[[case]]`, with what it takes from the top of the file.
struct CaseGroup {
  std::string place;  // "nightly.toml:12"
  std::string name;
  std::vector<std::string> models;  // patterns
  std::vector<BackendEntry> backends;
  SuiteCase settings;
};

/// `defaults` hold where the file is silent. Errors give the line.
std::vector<CaseGroup> read_suite_file(const std::string& path, const SuiteCase& defaults);

}  // namespace assay::suite
