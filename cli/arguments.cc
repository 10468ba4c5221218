#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <variant>

#include "harness/diff.h"
#include "harness/inspect.h"
#include "harness/operators.h"
#include "harness/run.h"
#include "harness/verify.h"

namespace assay {
namespace {

constexpr const char* kExitStatuses =
    "Exit status: 0 agrees, 1 wrong, 2 bad usage or input, 3 the backend failed, 4 inconclusive.";

/// An option that may be repeated, and takes one value each time.
void add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                  const std::string& type, const std::string& help, const std::string& group) {
  command.add_option(name, values, help)->type_name(type)->allow_extra_args(false)->group(group);
}

CLI::Validator at_least(double least) {
  return {[least](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return std::isfinite(value) && value >= least
                       ? ""
                       : fmt::format("{} is not a number of at least {}", text, least);
          },
          ""};
}

void add_signature(CLI::App& command, std::string& signature) {
  command.add_option("--signature", signature, "The entry point of a TFLite or Circle model")
      ->type_name("KEY");
}

void add_workload(CLI::App& command, WorkloadOptions& options) {
  const std::string group = "Inputs";
  command.add_option("MODEL", options.model, "An ONNX, TFLite or Circle file, or an nnpackage")
      ->required()
      ->type_name("");
  add_repeated(command, "--output", options.outputs, "NAME",
               "Compute this tensor in place of the model's outputs (repeatable)", "Options");
  command
      .add_option("--rounding", options.rounding,
                  "Round quantized TFLite as reference (default), single, double or xnnpack; "
                  "verify then demands it")
      ->type_name("PROFILE")
      ->check(CLI::IsMember({"reference", "single", "double", "xnnpack"}).description(""));
  add_signature(command, options.signature);
  add_repeated(command, "--inputs", options.inputs, "FILE",
               "HDF5, npz, npy, raw or a folder; each file is a case (repeatable)", group);
  command.add_option("--seed", options.seed, "Generate the inputs from this seed (default 0)")
      ->type_name("N")
      ->check(at_least(0))
      ->group(group);
  command.add_option("--samples", options.samples, "Generate this many cases")
      ->type_name("N")
      ->check(at_least(1))
      ->group(group);
  add_repeated(command, "--shape", options.shapes, "NAME=1x3x224x224",
               "The sizes of a generated input, or of a named axis (repeatable)", group);
  command.add_option("--steps", options.steps, "Run each case this many times in a row")
      ->type_name("N")
      ->check(at_least(1))
      ->group(group);
  add_repeated(command, "--carry", options.carry, "OUT=IN",
               "Feed an output back as an input of the next step (repeatable)", group);
}

void add_backend(CLI::App& command, BackendOptions& options, const std::string& otherwise) {
  const std::string group = "Backend";
  command
      .add_option(
          "--backend", options.spec,
          "onnxruntime, litert or onert, with [:key=value,...], or exec:COMMAND (default: " +
              otherwise + ")")
      ->type_name("B")
      ->group(group);
  command.add_option("--precision", options.precision, "Ask for fp32, tf32, fp16 or bf16")
      ->type_name("P")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}).description(""))
      ->group(group);
  command
      .add_option("--python", options.python, "The Python that has the runtime (or ASSAY_PYTHON)")
      ->type_name("PATH")
      ->group(group);
  command.add_option("--via", options.via, "Start the runner through this, such as 'ssh board'")
      ->type_name("COMMAND")
      ->group(group);
  command
      .add_option("--timeout", options.timeout_seconds,
                  "The limit for one load or run (default 600)")
      ->type_name("SECONDS")
      ->check(at_least(1e-3))
      ->group(group);
}

void add_tolerance(CLI::App& command, std::optional<double>& atol, std::optional<double>& rtol) {
  command.add_option("--atol", atol, "Allow a fixed absolute error")
      ->type_name("X")
      ->check(at_least(0));
  command.add_option("--rtol", rtol, "Allow a fixed relative error")
      ->type_name("X")
      ->check(at_least(0));
}

/// Adds a command whose options `job` takes.
template <class Options, class Job>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, Invocation& invocation,
                                           const std::string& name, const std::string& help,
                                           Job job) {
  CLI::App& command = *app.add_subcommand(name, help);
  const auto options = std::make_shared<Options>();
  command.add_option("--json", invocation.json, "Write the report as JSON; - is standard output")
      ->type_name("FILE");
  command.add_option("--threads", invocation.threads, "Bound assay's own threads")
      ->type_name("N")
      ->check(at_least(1));
  command.callback([&invocation, options, job] {
    invocation.job = [options, job](const Progress& progress) { return job(*options, progress); };
  });
  return {command, *options};
}

void add_verify(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<VerifyOptions>(
      app, invocation, "verify", "Say whether a backend computes a model correctly", verify);
  add_workload(command, options.workload);
  add_backend(command, options.backend, "the format's own");
  command.add_option("--against", options.against, "Give the backend this file in place of MODEL")
      ->type_name("OTHER");
  command.add_flag("--outputs-only", options.outputs_only,
                   "Tap no inner tensor, and blame no node");
  add_tolerance(command, options.atol, options.rtol);
  command.add_option("-o,--out", options.out, "Keep the inputs, the true values and the backend's")
      ->type_name("FILE.h5");
}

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

void add_inspect(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<InspectOptions>(
      app, invocation, "inspect", "Show what a model holds, and what of it assay cannot compute",
      [](const InspectOptions& given, const Progress&) { return inspect(given); });
  command.add_option("MODEL", options.model, "A model file")->required()->type_name("");
  add_repeated(command, "--output", options.outputs, "NAME",
               "Cut the model at this tensor (repeatable)", "Options");
  add_signature(command, options.signature);
  add_repeated(command, "--shape", options.shapes, "NAME=1x3x224x224",
               "Infer shapes from these sizes of an input or a named axis (repeatable)", "Options");
  command.add_flag("--tensors", options.tensors, "List every tensor's type and shape");
  command.add_flag("--graph", options.source, "Print the file's own graph");
  command.add_flag("--canonical", options.canonical, "Print the graph that the reference runs");
  command.add_option("--dot", options.dot, "Write the graph for Graphviz; - is standard output")
      ->type_name("FILE");
}

void add_operators(CLI::App& app, Invocation& invocation) {
  add_command<std::monostate>(app, invocation, "operators",
                              "List the operators that assay computes, as Markdown",
                              [](std::monostate, const Progress&) { return list_operators(); });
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
  add_run(app, invocation);
  add_diff(app, invocation);
  add_inspect(app, invocation);
  add_operators(app, invocation);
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
