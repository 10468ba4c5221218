#include "cli/commands.h"
#include "harness/passes.h"

namespace assay {

void add_passes(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<PassesOptions>(
      app, invocation, "passes", "Judge each pass of a compiler or a tool, and name the guilty one",
      passes);
  add_workload(command, options.workload);
  add_backend(command, options.backend, "the format's own");
  const std::string group = "Your own passes, judged on the reference";
  command.add_option("--tool", options.tool, "A command with {in}, {out} and perhaps {pass}")
      ->type_name("COMMAND")
      ->group(group);
  command.add_option("--passes", options.passes, "What {pass} stands for, in order")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(group);
  command.add_option("--chain", options.chain, "The model as it was after each pass, in order")
      ->type_name("FILE")
      ->group(group);
  add_tolerance(command, options.atol, options.rtol);
  command.add_option("-o,--out", options.out, "Keep the graph before and after each guilty pass")
      ->type_name("DIR");
}

}  // namespace assay
