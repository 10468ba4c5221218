#include "cli/commands.h"
#include "harness/verify.h"

namespace assay {

void add_verify(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<VerifyOptions>(
      app, invocation, "verify", "Say whether a backend computes a model correctly", verify);
  add_workload(command, options.workload);
  add_backend(command, options.backend, "the format's own");
  command.add_option("--against", options.against, "Give the backend this file in place of MODEL")
      ->type_name("OTHER");
  add_pairing(command, options.pairing);
  command.add_flag("--outputs-only", options.outputs_only,
                   "Tap no inner tensor, and blame no node");
  add_tolerance(command, options.atol, options.rtol);
  command.add_option("-o,--out", options.out, "Keep the inputs, the true values and the backend's")
      ->type_name("FILE.h5");
  command.add_option("--html", options.html, "Write the report as one page, with figures")
      ->type_name("FILE");
}

}  // namespace assay
