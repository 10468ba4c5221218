#include <variant>

#include "cli/commands.h"
#include "harness/operators.h"

namespace assay {

void add_operators(CLI::App& app, Invocation& invocation) {
  add_command<std::monostate>(app, invocation, "operators",
                              "List the operators that assay computes, as Markdown",
                              [](std::monostate, const Progress&) { return list_operators(); });
}

}  // namespace assay
