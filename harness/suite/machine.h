// The cores and the memory that there are, and how much memory processes take.
#pragma once

#include <cstdint>
#include <vector>

namespace assay::suite {

int core_count();

/// The machine's, or the limit of our container if that is less.
int64_t memory_limit();

/// For each process, the resident bytes of it and all its descendants, less those of mapped files.
std::vector<int64_t> resident_bytes(const std::vector<int>& processes);

}  // namespace assay::suite
