#include "cli/commands.h"
#include "harness/inspect.h"

namespace assay {

void add_inspect(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<InspectOptions>(
      app, invocation, "inspect", "Show what a model holds, and what of it assay cannot compute",
      [](const InspectOptions& given, const Progress&) { return inspect(given); });
  command.add_option("MODEL", options.model, "A model file")->required()->type_name("");
  add_weights(command, options.weights);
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

}  // namespace assay
