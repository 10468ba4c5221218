// `assay suite`: many models on many backends, held against a baseline. `assay merge`: its shards.
//
// To judge cases that are made on the fly, use `CaseJudge` (suite/judge.h) in this process, or
// `WorkerPool` (suite/pool.h) for parallel jobs and limits.
#pragma once

#include "harness/suite/pool.h"

namespace assay {

struct SuiteReports {
  std::string out;           // a folder
  std::string baseline;      // may be empty
  std::string junit;         // a second copy; may be empty
  bool returns_json = true;  // it is in the folder anyway, and may be long
};

struct SuiteOptions {
  std::string suite;  // a TOML file or a folder
  SuiteReports reports;
  std::vector<std::string> backends;  // in place of the file's
  /// What holds where the file is silent, and the cache.
  suite::SuiteCase defaults{.cache_bytes = int64_t{2} << 30};
  suite::PoolOptions pool;
  std::string shard;      // "2/4"; empty for the whole
  std::string scheduler;  // of a Dask cluster; empty to run here
  bool is_fresh = false;  // do not resume
};

Report run_suite(const SuiteOptions& options, const Progress& progress = {});

struct MergeOptions {
  std::vector<std::string> shards;  // their folders
  SuiteReports reports;
};

Report merge_shards(const MergeOptions& options, const Progress& progress = {});

}  // namespace assay
