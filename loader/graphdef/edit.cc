#include "loader/graphdef/edit.h"

#include <algorithm>

#include "loader/graphdef/tensor_proto.h"
#include "loader/wire.h"

namespace assay::graphdef {
namespace {

/// TensorFlow refuses a node that wants to share a device with one that is gone.
Bytes without_colocation(const NodeDef& node) {
  if (node.find("_class") == nullptr) return node.encoded;
  NodeDef copy = node;
  std::erase_if(copy.attributes, [](const Attribute& one) { return one.name == "_class"; });
  return Bytes::of(write_node(copy));
}

}  // namespace

NodeDef placeholder_node(const std::string& name, const Type& type) {
  return {.name = name,
          .op = "Placeholder",
          .attributes = {{"dtype", Attribute::kType, false, {code_of(type.dtype)}},
                         {.name = "shape",
                          .kind = Attribute::kShape,
                          .messages = {Bytes::of(write_shape(type.shape))}}}};
}

std::vector<Bytes> cut_graph(const GraphDef& graph, const Ends& ends) {
  // A placeholder can stand only for a node's first output. For a later one the node stays, and
  // the runtime has to feed it.
  std::unordered_map<std::string, const Input*> replaced;
  for (const Input& input : ends.inputs) {
    if (input.is_new && port_of(input.name).output == 0) replaced[input.name] = &input;
  }
  std::vector<bool> is_kept(graph.nodes.size());
  walk_back(ends.flow, ends.outputs, [&](const std::string& tensor) {
    if (replaced.contains(tensor)) return false;
    is_kept[ends.flow.producer(tensor)->index] = true;
    return true;
  });
  if (std::ranges::count(is_kept, false) == 0) return {graph.file};

  std::vector<Bytes> pieces;
  for (const NodePtr& node : graph.nodes) {
    if (!is_kept[node->index] && !replaced.contains(node->name)) continue;
    const Bytes message =
        is_kept[node->index]
            ? without_colocation(*node)
            : Bytes::of(write_node(placeholder_node(node->name, replaced[node->name]->declared)));
    pieces.insert(pieces.end(), {Bytes::of(wire::header(1, message.size())), message});
  }
  pieces.insert(pieces.end(), graph.other_fields.begin(), graph.other_fields.end());
  return pieces;
}

Program program_fetching(std::vector<Bytes> graph, const Names& tensors) {
  std::string list;
  NameSet listed;
  for (const std::string& name : tensors) {
    if (listed.insert(name).second) list += name + "\n";
  }
  return {"graphdef", {{"model.pb", std::move(graph)}, {"model.outputs", {Bytes::of(list)}}}};
}

}  // namespace assay::graphdef
