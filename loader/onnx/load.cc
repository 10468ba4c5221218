#include "loader/onnx/load.h"

#include "loader/model_builder.h"
#include "loader/onnx/edit.h"
#include "loader/onnx/functions.h"
#include "loader/onnx/rules/gradient.h"
#include "loader/onnx/scope.h"

namespace assay::onnx {
namespace {

void lower_model(const ModelProto& proto, bool structure_only, Model& model) {
  const GraphProto& graph = proto.graph;
  ModelBuilder built(model, structure_only);
  Scope scope(built.builder(), std::make_shared<const Opsets>(proto.opsets), graph);
  const auto tensor_named = [&](const std::string& name) {
    return SourceTensor{
        .name = name, .value = scope.find(name).id(), .declared = scope.declared(name)};
  };
  for (const Initializer& initializer : graph.initializers) {
    scope.define(initializer.name, built.builder().constant(initializer.tensor));
    built.add_constant(tensor_named(initializer.name));
  }
  for (const ValueInfo& input : graph.inputs) {
    if (scope.defines(input.name)) continue;
    if (!input.unsupported.empty()) unsupported("input \"{}\": {}", input.name, input.unsupported);
    scope.define(input.name, built.builder().input(input.type));
    SourceTensor tensor = tensor_named(input.name);
    tensor.declared = input.type;
    tensor.axis_names = input.axis_names;
    built.add_input(std::move(tensor));
  }
  for (const NodePtr& given : graph.nodes) {
    SourceNode node{given->index, given->name, qualified_op(*given)};
    node.unsupported = scope.lower(given, structure_only);
    for (const std::string& name : names_read_by(*given)) {
      node.inputs.push_back(model.find_tensor(name));
    }
    std::vector<SourceTensor> results;
    for (const std::string& name : given->outputs) {
      if (!name.empty()) results.push_back(tensor_named(name));
    }
    built.add_node(std::move(node), std::move(results));
  }
  std::vector<int> outputs;
  for (const ValueInfo& output : graph.outputs) {
    at_place("outputs", [&] { scope.find(output.name); });
    outputs.push_back(model.find_tensor(output.name));
  }
  built.finish(outputs);
}

}  // namespace

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options) {
  auto proto = std::make_shared<ModelProto>(
      at_place("not a valid ONNX model", [&] { return parse_model(file, path); }));
  inline_functions(*proto);
  attach_gradient_bodies(proto->graph);
  LoadedModel model;
  model.cut_away = cut(*proto, options);
  for (ValueInfo& input : proto->graph.inputs) {
    const auto given = options.input_shapes.find(input.name);
    if (given != options.input_shapes.end()) input.type.shape = given->second;
  }
  model.path = path;
  model.format = "onnx";
  lower_model(*proto, options.structure_only, model);
  std::vector<std::string> names;
  for (const SourceTensor& tensor : model.tensors) names.push_back(tensor.name);
  model.program = [proto, names = std::move(names)](const std::vector<int>& taps) {
    std::vector<std::string> tapped;
    for (const int tensor : taps) tapped.push_back(names[tensor]);
    return program_with_taps(*proto, tapped);
  };
  return model;
}

}  // namespace assay::onnx
