#include "cli/commands.h"
#include "harness/explain.h"

namespace assay {

void add_explain(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<ExplainOptions>(
      app, invocation, "explain", "Show one element's arithmetic, and why it is wrong", explain);
  add_workload(command, options.verify.workload);
  add_backend(command, options.verify.backend, "the format's own");
  command
      .add_option("--against", options.verify.against,
                  "Give the backend this file in place of MODEL")
      ->type_name("OTHER");
  add_pairing(command, options.verify.pairing);
  command.add_option("--node", options.node, "Its name or '#43' (default: the first wrong node)")
      ->type_name("N");
  command
      .add_option("--at", options.at,
                  "The element, or only its tensor or index (default: the worst)")
      ->type_name("'TENSOR[INDEX]'");
  command.add_option("--terms", options.terms, "List this many terms of a sum (default 4)")
      ->type_name("N")
      ->check(at_least(0));
}

}  // namespace assay
