#include "cli/commands.h"
#include "harness/backends.h"

namespace assay {

void add_backends(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<BackendOptions>(
      app, invocation, "backends", "Show which backends run here, and how to install the others",
      [](const BackendOptions& given, const Progress&) { return list_backends(given); });
  command.add_option("NAME", options.spec, "Show the options and passes of this one")
      ->type_name("");
  add_runner(command, options);
}

}  // namespace assay
