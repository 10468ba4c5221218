#include "loader/graphdef/ends.h"

#include <algorithm>

#include "loader/graphdef/scope.h"
#include "loader/graphdef/signature.h"
#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

bool is_placeholder_node(const NodeDef& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

Type placeholder_type(const NodeDef& node, int64_t producer) {
  // Until this version, a shape with no axes was one of unknown rank.
  constexpr int kFirstWithScalars = 22;
  Type type{at_place(place_of(node), [&] { return plain_dtype(node.integer("dtype", kNoType)); })};
  const Attribute* shape = node.find("shape");
  if (shape != nullptr && shape->kind == Attribute::kShape) {
    type.shape = read_shape(shape->messages[0].view);
  }
  if (type.shape == Shape(Dims()) && producer < kFirstWithScalars) type.shape = {};
  return type;
}

/// Whether a node that nothing reads is there for an effect, or is left over.
bool gives_no_result(const NodeDef& node) {
  for (const char* prefix :
       {"NoOp", "Assert", "Assign", "Save", "Restore", "MergeV2Checkpoints", "Apply", "Resource",
        "Var", "IsVariable", "InitializeTable", "LookupTableImport", "TensorArrayClose",
        "TensorArrayV3", "TensorArrayWrite", "TensorArrayScatter", "PrintV2", "MakeIterator"}) {
    if (node.op.starts_with(prefix)) return true;
  }
  return node.op.ends_with("Summary");
}

int results_of(const NodeDef& node, const GraphDef& graph) {
  if (graph.functions.contains(node.op)) {
    return static_cast<int>(graph.functions.at(node.op).results.size());
  }
  // The rest are scratch space for a gradient, or repeat the inputs.
  if (node.op.starts_with("FusedBatchNorm")) return node.integer("is_training", 1) != 0 ? 3 : 1;
  const Signature* signature = find_signature(node.op);
  if (signature == nullptr || node.op == "Merge") return 1;
  return static_cast<int>(signature->output_codes(node).size());
}

Names unread_tensors(const GraphDef& graph, const Dataflow& flow) {
  std::unordered_set<std::string_view> read;
  for (const NodePtr& node : graph.nodes) {
    for (const std::string& input : node->inputs) read.insert(port_of(input).node);
    if (node->op != "NoOp") read.insert(node->controls.begin(), node->controls.end());
  }
  // What only a NoOp waits for is read too, if anything waits for that NoOp.
  for (const NodePtr& node : graph.nodes) {
    if (read.contains(node->name)) read.insert(node->controls.begin(), node->controls.end());
  }
  Names computed;
  Names sources;
  for (const NodePtr& node : graph.nodes) {
    if (read.contains(node->name) || gives_no_result(*node)) continue;
    const bool is_source = node->op == "Const" || is_placeholder_node(*node);
    for (int i = 0, count = results_of(*node, graph); i < count; ++i) {
      const std::string tensor = tensor_name({node->name, i});
      if (flow.place_of(tensor).is_unconditional())
        (is_source ? sources : computed).push_back(tensor);
    }
  }
  return computed.empty() ? sources : computed;
}

Names marked_tensors(const GraphDef& graph) {
  std::map<int64_t, std::string> marked;
  for (const NodePtr& node : graph.nodes) {
    const Attribute* marks = node->find(kOutputMarks);
    for (size_t i = 0; marks != nullptr && i + 1 < marks->integers.size(); i += 2) {
      marked[marks->integers[i]] =
          tensor_name({node->name, static_cast<uint16_t>(marks->integers[i + 1])});
    }
  }
  Names names;
  for (const auto& [position, name] : marked) names.push_back(name);
  return names;
}

/// By the node's position, and then by name.
using Candidates = std::map<std::pair<int, std::string>, Input>;

/// Every tensor that would be an input if the outputs needed it.
Candidates possible_inputs(const GraphDef& graph, const Companions& companions,
                           const LoadOptions& options) {
  std::unordered_map<std::string_view, const NodeDef*> named;
  Candidates inputs;
  for (const NodePtr& node : graph.nodes) {
    named[node->name] = node.get();
    if (is_placeholder_node(*node)) inputs[{node->index, node->name}] = {node->name};
  }
  for (const auto& [given, type] : options.fed) {
    const Port port = port_of(given);
    if (!named.contains(port.node)) continue;
    Input& input = inputs[{named[port.node]->index, tensor_name(port)}];
    if (input.name.empty()) input = {tensor_name(port), type, type, true};
    if (!input.is_new && type.shape.has_rank()) input.assumed.shape = Shape::of_rank(type.rank());
  }
  for (const auto& [name, type] : companions.inputs) {
    inputs[{named.at(port_of(name).node)->index, name}] = {name, type, type, true};
  }
  return inputs;
}

Input completed(Input input, const NodeDef& node, const GraphDef& graph,
                const Companions& companions, const LoadOptions& options) {
  if (is_placeholder_node(node)) {
    const Type own = placeholder_type(node, graph.producer);
    require(!input.is_new || may_equal(own, input.declared),
            "{} says that \"{}\" is {}, but the model says {}", companions.info_path, input.name,
            input.declared, own);
    if (!input.is_new) input.declared = own;
    input.is_new = input.declared.shape != own.shape;
    if (input.declared.shape.has_rank()) input.assumed.shape = input.declared.shape;
    input.assumed.dtype = own.dtype;
  }
  for (const auto& [name, shape] : options.input_shapes) {
    if (tensor_name(port_of(name)) == input.name)
      input.declared.shape = input.assumed.shape = shape;
  }
  return input;
}

Names chosen_outputs(const GraphDef& graph, const Dataflow& flow, const Companions& companions,
                     const LoadOptions& options) {
  Names outputs;
  for (const std::string& name : options.outputs) {
    require(flow.find(port_of(name).node) != nullptr,
            "--output: the model has no tensor named \"{}\"", name);
    outputs.push_back(tensor_name(port_of(name)));
  }
  for (const auto& [name, type] : companions.outputs) {
    if (options.outputs.empty()) outputs.push_back(name);
  }
  if (outputs.empty()) outputs = marked_tensors(graph);
  if (outputs.empty()) outputs = unread_tensors(graph, flow);
  require(!outputs.empty(), "no node looks like an output: name one with --output");
  for (const std::string& name : outputs) {
    const Dataflow::Place place = flow.place_of(name);
    require(place.loops == 0, "\"{}\" lies inside a loop, so it cannot be an output", name);
    require(!place.is_dead, "\"{}\" lies in a branch that is never taken", name);
  }
  return outputs;
}

}  // namespace

void walk_back(const Dataflow& flow, Names tensors,
               const std::function<bool(const std::string&)>& visit) {
  std::vector<bool> is_expanded(flow.nodes().size());
  while (!tensors.empty()) {
    const std::string tensor = std::move(tensors.back());
    tensors.pop_back();
    const NodePtr node = flow.producer(tensor);
    if (!visit(tensor) || is_expanded[node->index]) continue;
    is_expanded[node->index] = true;
    for (const Names* edges : {&node->inputs, &node->controls}) {
      for (const std::string& edge : *edges) {
        require(flow.find(port_of(edge).node) != nullptr, "{}: nothing defines its input \"{}\"",
                place_of(*node), edge);
        tensors.push_back(edge);
      }
    }
  }
}

Ends find_ends(const GraphDef& graph, const Companions& companions, const LoadOptions& options) {
  const Candidates candidates = possible_inputs(graph, companions, options);
  NameSet given;
  for (const auto& [place, input] : candidates) given.insert(input.name);
  Ends ends{.flow = {graph.nodes, given}};
  const Dataflow& flow = ends.flow;
  ends.outputs = chosen_outputs(graph, flow, companions, options);
  require(!std::ranges::all_of(ends.outputs,
                               [&](const std::string& name) {
                                 return given.contains(name) &&
                                        !is_placeholder_node(*flow.producer(name));
                               }),
          "every output is also given as an input, so there is nothing to compute");

  NameSet needed;
  walk_back(flow, ends.outputs, [&](const std::string& tensor) {
    if (given.contains(tensor)) needed.insert(tensor);
    return !given.contains(tensor);
  });
  for (const auto& [place, input] : candidates) {
    if (needed.contains(input.name)) {
      require(flow.place_of(input.name).loops == 0,
              "\"{}\" lies inside a loop, so it cannot be an input", input.name);
      ends.inputs.push_back(
          completed(input, *graph.nodes[place.first], graph, companions, options));
    } else {
      ends.cut_away.insert({input.name, input.name + ":0"});
    }
  }
  std::ranges::stable_sort(ends.inputs, {}, [&](const Input& input) {
    return std::ranges::find(companions.inputs, input.name, &NamedTypes::value_type::first);
  });
  return ends;
}

}  // namespace assay::graphdef
