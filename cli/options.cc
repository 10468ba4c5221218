#include "cli/options.h"

#include <cmath>

#include "loader/format.h"

namespace assay {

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

void add_weights(CLI::App& command, std::string& weights) {
  const auto is_wanted = [&command](const std::string&) -> std::string {
    for (const char* name : {"MODEL", "OTHER", "--against"}) {
      const CLI::Option* model = command.get_option_no_throw(name);
      if (model == nullptr || model->empty()) continue;
      // Of a file that is missing, the loader has more to say.
      const std::string& path = model->results().front();
      if (takes_weights(format_of(path)) || CLI::NonexistentPath(path).empty()) return "";
    }
    return "the model is not a Caffe or Caffe2 net, so it has no second file";
  };
  command.add_option("--weights", weights, "The caffemodel or the init net of a two-file model")
      ->type_name("FILE")
      ->check(is_wanted);
}

void add_pairing(CLI::App& command, pairing::Options& options) {
  command.add_option("--other-weights", options.weights, "The other model's second file")
      ->type_name("FILE");
  add_repeated(command, "--map", options.map, "NAME=OTHER_NAME",
               "Pair these tensors; NAME=OTHER_NAME[0,3,1,2] transposes the other's (repeatable)",
               "Options");
}

void add_workload(CLI::App& command, WorkloadOptions& options) {
  const std::string group = "Inputs";
  command
      .add_option("MODEL", options.model,
                  "An ONNX, TFLite, Circle, GraphDef, Caffe or Caffe2 file, or an nnpackage")
      ->required()
      ->type_name("");
  add_weights(command, options.weights);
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
      .add_option("--backend", options.spec,
                  "A name from `assay backends`, with [:key=value,...], exec:COMMAND, "
                  "file:COMMAND or recorded:FILE (default: " +
                      otherwise + ")")
      ->type_name("B")
      ->group(group);
  add_runner(command, options);
}

void add_runner(CLI::App& command, BackendOptions& options) {
  const std::string group = "Backend";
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

}  // namespace assay
