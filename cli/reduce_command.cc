#include "cli/commands.h"
#include "harness/reduce.h"

namespace assay {

void add_reduce(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<ReduceOptions>(
      app, invocation, "reduce", "Shrink a failing model to a case for a bug report", reduce_model);
  command.footer(
      "Exit status: 0 a case that still fails was written, 2 bad usage or input, 4 nothing fails.");
  add_workload(command, options.workload);
  add_backend(command, options.backend, "the format's own");
  auto* tool = command.add_option("--tool", options.tool, "Judge what this makes of {in} as {out}")
                   ->type_name("COMMAND");
  command
      .add_option("--check", options.check,
                  "The judge: it gets {model} and {inputs}, and exits with an error on the fault")
      ->type_name("COMMAND")
      ->excludes(tool)
      ->excludes("--backend");
  command.add_option("--match", options.match, "A failure is the same one if it prints this")
      ->type_name("TEXT");
  command.add_flag("--nodes-only", options.nodes_only, "Leave shapes and values as they are");
  command.add_option("--time", options.seconds, "Then write the best so far (default 600)")
      ->type_name("SECONDS")
      ->check(at_least(0));
  command.add_option("-o,--out", options.out, "Where to write the case")
      ->type_name("DIR")
      ->required();
}

}  // namespace assay
