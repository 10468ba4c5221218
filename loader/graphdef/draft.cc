#include "loader/graphdef/draft.h"

#include <algorithm>

#include "loader/graphdef/body.h"
#include "loader/graphdef/ends.h"
#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

/// Nothing for one that only the node's origin holds.
AttributeValue drafted_value(const Attribute& attribute) {
  using enum Attribute::Kind;
  const bool is_list = attribute.is_list;
  if (attribute.name.starts_with('_') || attribute.name == "N") return {};
  if (attribute.kind == kInteger && is_list) return attribute.integers;
  if (attribute.kind == kReal && is_list) return attribute.reals;
  if (attribute.kind == kText && is_list) return attribute.texts;
  if (is_list) return {};
  if (attribute.kind == kText) return attribute.texts[0];
  if (attribute.kind == kReal && !attribute.reals.empty()) return attribute.reals[0];
  const bool is_whole = attribute.kind == kInteger || attribute.kind == kFlag;
  if (is_whole && !attribute.integers.empty()) return attribute.integers[0];
  return {};
}

/// A constant predicate has settled this Switch or Merge, which now only passes its input on.
NodePtr settled(const Step& step) {
  const int64_t type = step.node->integer("T", kNoType);
  const bool is_switch = step.node->op == "Switch";
  NodeDef node{.name = step.node->name, .op = is_switch ? "IdentityN" : "Identity"};
  node.inputs.assign(is_switch ? 2 : 1, step.inputs[0]);
  node.attributes = {{"T", Attribute::kType, is_switch, Dims(node.inputs.size(), type)}};
  return std::make_shared<const NodeDef>(std::move(node));
}

DraftNode plain_draft_node(const Step& step) {
  const bool is_settled = step.node->op == "Switch" || step.node->op == "Merge";
  const NodePtr def = is_settled ? settled(step) : step.node;
  DraftNode node{def->op, def->name, def->inputs, step.outputs};
  for (const Attribute& attribute : def->attributes) {
    const AttributeValue value = drafted_value(attribute);
    if (value.index() != 0) node.attributes[attribute.name] = value;
  }
  node.origin = def;
  return node;
}

/// All that lies between the step's outputs and the `outer` tensors.
DraftNode region_draft_node(const Step& step, const Dataflow& flow, const NameSet& outer) {
  RegionOrigin region;
  NameSet seen(step.outputs.begin(), step.outputs.end());
  for (Names pending = step.outputs; !pending.empty();) {
    NodeDef node = *flow.producer(pending.back());
    pending.pop_back();
    std::erase_if(node.controls, [&](const std::string& name) {
      const Dataflow::Place place = flow.place_of(name);
      return place.conditions.empty() && place.loops == 0;
    });
    for (const Names* edges : {&node.inputs, &node.controls}) {
      for (const std::string& edge : *edges) {
        const bool is_outer = outer.contains(edge) && std::ranges::count(step.outputs, edge) == 0;
        const std::string name = is_outer ? edge : std::string(port_of(edge).node);
        if (seen.insert(name).second) (is_outer ? region.inputs : pending).push_back(name);
      }
    }
    region.nodes.push_back(std::make_shared<const NodeDef>(std::move(node)));
  }
  std::ranges::sort(region.nodes, {}, &NodeDef::index);
  return {.op = step.node->op,
          .name = step.node->name,
          .inputs = region.inputs,
          .outputs = step.outputs,
          .origin = region};
}

}  // namespace

Draft read_draft(const Bytes& file, const std::vector<std::string>& outputs) {
  const auto graph = std::make_shared<const GraphDef>(parse_graph(file));
  const Ends ends = find_ends(*graph, {}, {.outputs = outputs});
  const Body body = find_body(*graph, ends.flow, ends.outputs);
  Draft draft{.format = "graphdef", .outputs = ends.outputs, .origin = graph};
  NameSet outer;
  for (const Input& input : ends.inputs) {
    draft.set_input(input.name, input.declared);
    outer.insert(input.name);
  }
  for (const StepPtr& step : body.steps) {
    if (const Tensor constant = plain_constant(*step)) {
      draft.set_constant(step->node->name, constant);
    } else if (step->node->encoded.size() > 0) {
      draft.nodes.push_back(plain_draft_node(*step));
    } else {
      draft.nodes.push_back(region_draft_node(*step, ends.flow, outer));
    }
    outer.insert(step->outputs.begin(), step->outputs.end());
  }
  draft.drop_unused();
  return draft;
}

}  // namespace assay::graphdef
