#include "kernels/instruction_set.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cctype>

#include "ir/error.h"

namespace assay {
namespace {

const std::vector<int64_t>& usable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

std::string instruction_set_name(int64_t target) {
  std::string name = hwy::TargetName(target);
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return name == "avx3" ? "avx512" : name;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names(usable_targets().size());
  std::transform(usable_targets().begin(), usable_targets().end(), names.begin(),
                 instruction_set_name);
  return names;
}

void use_instruction_set(std::string_view name) {
  for (const int64_t target : usable_targets()) {
    if (name.empty() || name == instruction_set_name(target))
      return hwy::DisableTargets(target - 1);
  }
  invalid("this processor has no instruction set \"{}\"; it has {}", name,
          fmt::join(instruction_sets(), ", "));
}

}  // namespace assay
