#include "cli/commands.h"
#include "harness/diff.h"

namespace assay {

void add_diff(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<DiffOptions>(
      app, invocation, "diff", "Compare two tensor files, exactly unless a tolerance is given",
      [](const DiffOptions& given, const Progress&) { return diff(given); });
  command.add_option("A", options.a, "The tensors to judge")->required()->type_name("");
  command.add_option("B", options.b, "The tensors to judge them by")->required()->type_name("");
  command.add_option("OBJECT", options.object, "Compare only this HDF5 group or dataset")
      ->type_name("");
  add_tolerance(command, options.atol, options.rtol);
  command
      .add_option("-d,--delta", options.atol, "As --atol, for scripts that call h5diff or i5diff")
      ->type_name("X")
      ->check(at_least(0))
      ->excludes("--atol");
  command.add_flag("-v,--verbose")->description("Accepted for scripts that call h5diff");
}

}  // namespace assay
