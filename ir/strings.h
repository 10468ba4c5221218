// String elements are handles into one pool, so that kernels move and compare them as integers.
#pragma once

#include <cstdint>
#include <string_view>

namespace assay {

/// Equal strings get equal handles, and the empty string gets 0. Safe on any thread.
int64_t intern(std::string_view text);

/// Valid for the life of the process.
std::string_view interned(int64_t handle);

}  // namespace assay
