#include "cli/commands.h"
#include "harness/check.h"
#include "harness/golden.h"

namespace assay {
namespace {

void add_assumed_precision(CLI::App& command, std::string& precision, const std::string& help) {
  command.add_option("--precision", precision, help)
      ->type_name("P")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}).description(""));
}

}  // namespace

void add_golden(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<GoldenOptions>(
      app, invocation, "golden", "Write inputs, true values and bounds for your own tests", golden);
  add_workload(command, options.workload);
  command.get_option("MODEL")->description("A model, or a golden file to write in another format");
  command.add_flag("--layers", options.layers, "Add a vector for each node, on its true inputs");
  add_assumed_precision(command, options.precision,
                        "Bounds for code that computes in fp32 (default), tf32, fp16 or bf16");
  command.add_flag("--direct-conv", options.direct_convolution,
                   "Tighter bounds, with no room for Winograd convolution");
  command.add_flag("--no-model", options.without_model, "Do not embed the model");
  command.add_option("-o,--out", options.out, "Where to write: .h5, .npz, .h, .cc or a folder/")
      ->required()
      ->type_name("GOLDEN");
  command.add_option("--format", options.format, "h5, npz, raw, onnx, nnpackage, c or gtest")
      ->type_name("F")
      ->check(
          CLI::IsMember({"h5", "npz", "raw", "onnx", "nnpackage", "c", "gtest"}).description(""));
}

void add_check(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<CheckOptions>(
      app, invocation, "check", "Judge results that were made anywhere, by a golden file", check);
  command.add_option("GOLDEN", options.golden, "An .h5 file from `assay golden`")
      ->required()
      ->type_name("");
  command
      .add_option("OUTPUTS", options.results,
                  "HDF5, npz or a folder of raw files, with or without inner tensors")
      ->required()
      ->type_name("");
  CLI::Option* layers = command.add_flag("--layers", options.layers,
                                         "Each result was computed from its layer's stored inputs");
  CLI::Option* bounds = command.add_flag("--bounds", options.bounds_only,
                                         "Judge by the stored bounds, even if the model is there");
  CLI::Option* model =
      command.add_option("--model", options.model, "The model, if the golden file lacks it")
          ->type_name("MODEL")
          ->excludes(layers, bounds);
  command.add_option("--weights", options.weights, "Its second file, if it has one")
      ->type_name("FILE")
      ->needs(model);
  add_assumed_precision(command, options.precision,
                        "What the results were computed in (default: the golden file's)");
}

}  // namespace assay
