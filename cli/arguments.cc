#include "cli/arguments.h"

#include "cli/commands.h"

namespace assay {
namespace {

constexpr const char* kExitStatuses =
    "Exit status: 0 agrees, 1 wrong, 2 bad usage or input, 3 the backend failed, 4 inconclusive.";

void add_custom_operators(CLI::App& command, Invocation& invocation) {
  const std::string group = "Custom operators";
  add_repeated(command, "--custom", invocation.custom_models, "OP=FILE.onnx",
               "The meaning of an operator, as a small model (repeatable)", group);
  add_repeated(command, "--plugin", invocation.plugins, "FILE.so",
               "A library that defines operators; its code is run (repeatable)", group);
}

}  // namespace

Invocation parse_arguments(int argc, char** argv) {
  Invocation invocation;
  CLI::App app("Checks neural-network compilers and runtimes against an exact reference.", "assay");
  app.footer(kExitStatuses);
  app.set_version_flag("--version", "assay " ASSAY_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(28);
  add_verify(app, invocation);
  add_equiv(app, invocation);
  add_passes(app, invocation);
  add_run(app, invocation);
  add_golden(app, invocation);
  add_check(app, invocation);
  add_op(app, invocation);
  add_explain(app, invocation);
  add_reduce(app, invocation);
  add_diff(app, invocation);
  add_inspect(app, invocation);
  add_suite(app, invocation);
  add_backends(app, invocation);
  add_operators(app, invocation);
  for (const char* name :
       {"verify", "equiv", "passes", "run", "golden", "check", "explain", "reduce", "inspect"}) {
    add_custom_operators(*app.get_subcommand(name), invocation);
  }
  try {
    app.parse(argc, argv);
    if (!invocation.job) {
      std::cerr << app.help();
      invocation.exit_status = kExitBadInput;
    }
  } catch (const CLI::ParseError& error) {
    invocation.exit_status = app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  return invocation;
}

}  // namespace assay
