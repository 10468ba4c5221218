#include "loader/graphdef/load.h"

#include <algorithm>

#include "loader/graphdef/edit.h"
#include "loader/graphdef/likely_shape.h"
#include "loader/graphdef/scope.h"
#include "loader/graphdef/signature.h"
#include "loader/graphdef/tensor_proto.h"
#include "loader/model_builder.h"

namespace assay::graphdef {
namespace {

/// Complex tensors and handles are held in forms of assay's own.
bool is_held_otherwise(const NodeDef& node, size_t output) {
  const Signature* signature = find_signature(node.op);
  const Dims codes = signature != nullptr ? signature->output_codes(node) : Dims();
  return output < codes.size() && (is_complex(codes[output]) || is_handle(codes[output]));
}

class Lowering {
 public:
  Lowering(Model& model, const Companions& companions, bool structure_only)
      : model_(model),
        companions_(companions),
        structure_only_(structure_only),
        built_(model, structure_only),
        scope_(built_.builder()) {}

  /// Unless the outputs `are_named`, they may include lists that a loop left over.
  void run(const Ends& ends, const Body& body, bool are_named) {
    for (const Input& input : ends.inputs) {
      scope_.define(input.name, built_.builder().input(input.assumed));
      SourceTensor tensor = tensor_named(input.name);
      tensor.declared = input.declared;
      if (!input.assumed.shape.has_rank())
        tensor.saved_dims = likely_shape(ends.flow, body, input.name);
      built_.add_input(std::move(tensor));
    }
    for (const StepPtr& step : body.steps) add(step);
    std::vector<int> outputs;
    for (const std::string& name : ends.outputs) {
      const int tensor = model_.find_tensor(name);
      if (!model_.tensors[tensor].is_private) {
        outputs.push_back(tensor);
      } else if (are_named || ends.outputs.size() == 1) {
        unsupported("\"{}\" is a list, a handle or complex, so it cannot be an output", name);
      }
    }
    built_.finish(outputs);
    for (int i = 0; i < std::ssize(model_.tensors); ++i) {
      const std::string& name = model_.tensors[i].name;
      if (port_of(name).output == 0) model_.tensor_named.emplace(name + ":0", i);
    }
  }

 private:
  SourceTensor tensor_named(const std::string& name) const {
    SourceTensor tensor{.name = name, .value = scope_.find(name).id()};
    const auto said = std::ranges::find(companions_.outputs, name, &NamedTypes::value_type::first);
    if (said != companions_.outputs.end()) tensor.declared = said->second;
    if (companions_.custom.contains(name)) tensor.declared = companions_.custom.at(name);
    return tensor;
  }

  void add(const StepPtr& step) {
    const NodeDef& def = *step->node;
    if (const Tensor constant = plain_constant(*step)) {
      scope_.define(def.name, built_.builder().constant(constant));
      built_.add_constant(tensor_named(def.name));
      return;
    }
    SourceNode node{def.index, def.name, def.op};
    const auto custom = companions_.custom.find(def.name);
    node.unsupported = scope_.lower(step, structure_only_,
                                    custom == companions_.custom.end() ? Type() : custom->second);
    for (const std::string& name : step->inputs) node.inputs.push_back(model_.find_tensor(name));
    std::vector<SourceTensor> results;
    for (size_t i = 0; i < step->outputs.size(); ++i) {
      const std::string& name = step->outputs[i];
      if (name.empty()) continue;
      results.push_back(tensor_named(name));
      results.back().is_private = scope_.find(name).type().is_list() || is_held_otherwise(def, i);
    }
    built_.add_node(std::move(node), std::move(results));
  }

  Model& model_;
  const Companions& companions_;
  bool structure_only_;
  ModelBuilder built_;
  Scope scope_;
};

LoadedModel load_graph(const Bytes& file, const std::string& path, const LoadOptions& options,
                       bool has_companions) {
  const auto graph = std::make_shared<const GraphDef>(
      at_place("not a valid GraphDef", [&] { return parse_graph(file); }));
  const Companions companions = has_companions ? read_companions(path, *graph) : Companions();
  const auto ends = std::make_shared<const Ends>(find_ends(*graph, companions, options));
  LoadedModel model;
  model.path = path;
  model.format = "graphdef";
  model.cut_away = ends->cut_away;
  Lowering(model, companions, options.structure_only)
      .run(*ends, find_body(*graph, ends->flow, ends->outputs), !options.outputs.empty());
  Names names;
  for (const SourceTensor& tensor : model.tensors) names.push_back(tensor.name);
  model.program = [graph, ends, names = std::move(names),
                   outputs = model.outputs](const std::vector<int>& taps) {
    Names fetched;
    for (const int tensor : outputs) fetched.push_back(names[tensor]);
    for (const int tensor : taps) fetched.push_back(names[tensor]);
    return program_fetching(cut_graph(*graph, *ends), fetched);
  };
  return model;
}

}  // namespace

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options) {
  return load_graph(file, path, options, true);
}

LoadedModel load_alone(const Bytes& file, const std::string& path, const LoadOptions& options) {
  return load_graph(file, path, options, false);
}

}  // namespace assay::graphdef
