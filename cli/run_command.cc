#include "cli/commands.h"
#include "harness/run.h"

namespace assay {

void add_run(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<RunOptions>(
      app, invocation, "run", "Compute a model's outputs, on the reference or a backend", run);
  add_workload(command, options.workload);
  add_backend(command, options.backend, "the reference");
  command.add_flag("--all", options.all, "Keep every node's results, not only the outputs");
  command.add_option("-o,--out", options.out, "Where to write: .h5, .npz, .npy, .raw or a folder/")
      ->type_name("OUT");
  command.add_option("--inputs-out", options.inputs_out, "Write the inputs to a file of their own")
      ->type_name("FILE");
  const auto choose_layout = [&layout = options.layout](const std::string& name) {
    layout = name == "one-flat" ? Layout::one_flat : Layout::one_records;
  };
  command
      .add_option_function<std::string>(
          "--format", choose_layout,
          "Write .h5 files for Samsung ONE's tools: one-flat or one-records")
      ->type_name("F")
      ->check(CLI::IsMember({"one-flat", "one-records"}).description(""));
}

}  // namespace assay
