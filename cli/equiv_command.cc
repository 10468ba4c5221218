#include "cli/commands.h"
#include "harness/equiv.h"

namespace assay {

void add_equiv(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<EquivOptions>(
      app, invocation, "equiv", "Say whether two models, in any formats, compute the same", equiv);
  VerifyOptions& both = options.verify;
  add_workload(command, both.workload);
  command.add_option("OTHER", both.against, "The converted or rewritten model")
      ->required()
      ->type_name("");
  add_pairing(command, both.pairing);
  command.add_flag("--structure", options.structure,
                   "Say whether both lower to the same canonical graph");
  command.add_flag("--outputs-only", both.outputs_only, "Pair no inner tensor, and blame no node");
  command.add_option("--precision", both.backend.precision, "Judge at fp32, tf32, fp16 or bf16")
      ->type_name("P")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}).description(""));
  add_tolerance(command, both.atol, both.rtol);
  command.add_option("-o,--out", both.out, "Keep the inputs and both models' values")
      ->type_name("FILE.h5");
}

}  // namespace assay
