// The choice of vector instructions, made at run time. Every choice gives the same bits.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// Those that this build has and this processor runs, best first: "avx512", "avx2", ...
std::vector<std::string> instruction_sets();

/// For the whole process. An empty name means the best.
void use_instruction_set(std::string_view name);

}  // namespace assay
