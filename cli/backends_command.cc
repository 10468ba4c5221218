#include "cli/commands.h"
#include "harness/backends.h"
#include "harness/targets/own_runner.h"

namespace assay {
namespace {

struct BackendsArguments {
  BackendOptions backend;
  std::string tested;
  std::string language;
};

Report run_backends(const BackendsArguments& given, const Progress& progress) {
  if (!given.language.empty()) return template_report(given.language);
  if (given.tested.empty()) return list_backends(given.backend);
  BackendOptions tested = given.backend;
  tested.spec = given.tested;
  return test_backend(tested, progress);
}

}  // namespace

void add_backends(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<BackendsArguments>(
      app, invocation, "backends", "Show which backends run here, or start and test your own",
      run_backends);
  CLI::Option* name =
      command.add_option("NAME", options.backend.spec, "Show the options and passes of this one")
          ->type_name("");
  CLI::Option* test =
      command.add_option("--test", options.tested, "Check its framing, types, taps and reset")
          ->type_name("B")
          ->excludes(name);
  command.add_option("--template", options.language, "Print a runner in one C file")
      ->type_name("c|onnxruntime")
      ->excludes(name, test);
  add_runner(command, options.backend);
}

}  // namespace assay
