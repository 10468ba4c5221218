// Runs cases on a Dask cluster, through the adapter dask_client.py.
#pragma once

#include "harness/suite/pool.h"

namespace assay::suite {

/// Each Dask thread keeps a worker of ours alive, under the limits of `options`. Throws
/// InvalidInput if the cluster cannot be reached or is lost; the results so far have been
/// delivered.
void run_on_cluster(const std::string& address, const PoolOptions& options, const Batch& batch);

}  // namespace assay::suite
