#include "loader/onnx/load.h"

#include <algorithm>

#include "loader/onnx/edit.h"
#include "loader/onnx/functions.h"
#include "loader/onnx/rules/gradient.h"
#include "loader/onnx/scope.h"

namespace assay::onnx {
namespace {

/// Builds the source graph and the canonical graph side by side.
class ModelLowering {
 public:
  ModelLowering(const ModelProto& proto, bool structure_only, Model& model)
      : model_(model),
        structure_only_(structure_only),
        scope_(builder_, std::make_shared<const Opsets>(proto.opsets), proto.graph) {
    const GraphProto& graph = proto.graph;
    for (const Initializer& initializer : graph.initializers) {
      scope_.define(initializer.name, builder_.constant(initializer.tensor));
      add_tensor(initializer.name, kNone, true);
    }
    for (const ValueInfo& input : graph.inputs) {
      if (!scope_.defines(input.name)) add_input(input);
    }
    for (const NodePtr& node : graph.nodes) add_node(node);
    require(!graph.outputs.empty(), "the graph has no outputs");
    Exprs outputs;
    std::vector<bool> is_listed(model_.tensors.size());
    for (const ValueInfo& output : graph.outputs) {
      const Expr value = at_place("outputs", [&] { return scope_.find(output.name); });
      const int tensor = model_.find_tensor(output.name);
      if (is_listed[tensor]) continue;
      is_listed[tensor] = true;
      model_.outputs.push_back(tensor);
      outputs.push_back(value);
    }
    model_.graph = builder_.finish(outputs);
  }

 private:
  int add_tensor(const std::string& name, int producer, bool is_constant) {
    const auto id = static_cast<int>(model_.tensors.size());
    require(model_.tensor_named.emplace(name, id).second, "\"{}\" is defined twice", name);
    model_.tensors.push_back(
        {name, scope_.find(name).id(), producer, is_constant, scope_.declared(name)});
    return id;
  }

  void add_input(const ValueInfo& input) {
    if (!input.unsupported.empty()) unsupported("input \"{}\": {}", input.name, input.unsupported);
    scope_.define(input.name, builder_.input(input.type));
    model_.inputs.push_back(add_tensor(input.name, kNone, false));
    model_.tensors.back().declared = input.type;
    model_.tensors.back().axis_names = input.axis_names;
  }

  void add_node(const NodePtr& proto) {
    const size_t first = builder_.graph().nodes.size();
    SourceNode node{proto->index, proto->name, qualified_op(*proto)};
    node.unsupported = scope_.lower(proto, structure_only_);
    const std::vector<Node>& lowered = builder_.graph().nodes;
    node.is_random = std::any_of(lowered.begin() + static_cast<int>(first), lowered.end(),
                                 [](const Node& part) { return part.op->traits().random; });
    bool is_constant = !node.is_random && (structure_only_ || node.unsupported.empty());
    for (const std::string& name : names_read_by(*proto)) {
      node.inputs.push_back(model_.find_tensor(name));
      is_constant = is_constant && model_.tensors[node.inputs.back()].is_constant;
    }
    const auto position = static_cast<int>(model_.nodes.size());
    for (const std::string& name : proto->outputs) {
      if (!name.empty()) node.outputs.push_back(add_tensor(name, position, is_constant));
    }
    model_.nodes.push_back(std::move(node));
  }

  Model& model_;
  bool structure_only_;
  Builder builder_;
  Scope scope_;
};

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
  const ModelLowering lowering(*proto, options.structure_only, model);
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
