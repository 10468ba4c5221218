#include "cli/commands.h"
#include "harness/op.h"

namespace assay {

void add_op(CLI::App& app, Invocation& invocation) {
  const auto added = add_command<OpOptions>(
      app, invocation, "op", "Run one operator on the reference and on backends", run_op);
  CLI::App& command = added.first;
  OpOptions& options = added.second;
  command.set_help_flag();
  command.add_flag("-h,--help", options.help, "Print this, or the operands and attributes of OP");
  command.parse_complete_callback([&options] {
    if (options.help && options.op.empty()) throw CLI::CallForHelp();
  });
  add_workload(command, options.from);
  add_backend(command, options.backend, "none");
  for (const char* name : {"MODEL", "--output", "--samples", "--steps", "--carry", "--backend"}) {
    command.remove_option(command.get_option(name));
  }
  command
      .add_option("OP", options.op,
                  "onnx.Resize@19, tflite.CONV_2D, canonical.softmax; a format alone lists them")
      ->type_name("");
  command
      .add_option(
          "NAME=VALUE", options.arguments,
          "An attribute, or an operand: [1,2], i32:[[1],[2]], f32[2,3], iota:f32[6], x.npy;\n"
          "const: in front makes it a constant")
      ->type_name("");
  add_repeated(command, "--backend", options.backends, "B",
               "Run it on this backend too (repeatable)", "Backend");
  command.add_option("--results", options.results, "Ask for this many of its results")
      ->type_name("N")
      ->check(at_least(1));
  command.add_option("--at", options.at, "Explain one element of the first or a named result")
      ->type_name("[NAME]INDEX");
  command.add_option("-o,--out", options.out, "Keep the one-node model, with its inputs beside it")
      ->type_name("MODEL");
  command.add_option("--from", options.from.model, "In place of OP: take a node from this model")
      ->type_name("MODEL")
      ->group("Inputs");
  command.add_option("--node", options.node, "Its name, a result's name, or '#86'")
      ->type_name("N")
      ->group("Inputs");
}

}  // namespace assay
