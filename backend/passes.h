// A compiler's passes, as a runner lists them and switches them off.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/bytes.h"

namespace assay {

struct PassRequest {
  /// The passes that may run, besides those that are required. Without a list, all of them.
  std::optional<std::vector<std::string>> only;
  /// The pass whose program is wanted, before and after. May be empty.
  std::string show;
};

struct PassRun {
  /// `ran`: it was on, but the runner cannot tell whether it changed the program.
  enum class State : uint8_t { off, unchanged, ran, changed, failed };
  std::string name;
  State state = State::off;
  bool is_required = false;  // it cannot be switched off
};

struct PassTrace {
  std::vector<PassRun> passes;  // each once, in the compiler's order
  /// Equal for two loads only if they made the same program. May be empty.
  std::string digest;
  std::vector<FileImage> shown;
};

}  // namespace assay
