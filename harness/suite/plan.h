// The cases of a suite: models times backends, each with a name that lasts from night to night.
#pragma once

#include <memory>
#include <unordered_map>

#include "harness/suite/case.h"

namespace assay::suite {

struct Shard {
  int index = 1;  // from 1
  int count = 1;
};
/// "2/4". Empty is the whole.
Shard parse_shard(const std::string& text);

struct PlannedCase {
  std::string id;
  std::string model;
  std::shared_ptr<const SuiteCase> settings;  // shared, since a suite may have very many models
  int model_cases = 0;                        // how many have this model
  int shard = 1;

  SuiteCase whole() const;
};

struct PlanOptions {
  std::string suite;  // a TOML file or a folder
  std::string out;    // no models are looked for in it
  SuiteCase defaults;
  std::vector<std::string> backends;  // in place of the file's
  int shards = 1;
};

struct Plan {
  std::string folder;  // that paths are relative to, as the user would write it
  std::vector<PlannedCase> cases;
};

/// Throws InvalidInput if there is no case. A pattern that matches nothing is a case with a
/// problem.
Plan plan_suite(const PlanOptions& options);

}  // namespace assay::suite
