#include "loader/onnx/functions.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "loader/onnx/rules.h"
#include "loader/onnx/scope.h"
#include "loader/wire.h"

namespace assay::onnx {
namespace {

// A few small functions that each call the next twice expand without bound.
constexpr int kMaxCallDepth = 100;  // of calls and subgraphs together
constexpr int64_t kMaxExpandedNodes = 200'000;
constexpr int64_t kMaxExpandedBytes = int64_t{1} << 29;  // of names and attributes

template <class Visit>
void for_each_subgraph(const NodeProto& node, const Visit& visit) {
  for (const Attribute& attribute : node.attributes) {
    if (const auto* graph = std::get_if<GraphPtr>(&attribute.value)) visit(**graph);
  }
}

template <class Names>
void add_defined_names(const GraphProto& graph, Names& names) {
  for (const ValueInfo& input : graph.inputs) names.insert(input.name);
  for (const Initializer& initializer : graph.initializers) names.insert(initializer.name);
  for (const NodePtr& node : graph.nodes) {
    names.insert(node->outputs.begin(), node->outputs.end());
    for_each_subgraph(*node, [&](const GraphProto& inner) { add_defined_names(inner, names); });
  }
}

// Of a field that a message repeats, readers take the last, so a name need only be appended.
void rename_value(ValueInfo& info, const std::string& name) {
  info.name = name;
  info.encoded = Bytes::of(std::string(info.encoded.view) + wire::field(1, name));
}

void rename_initializer(Initializer& initializer, const std::string& name) {
  enum : uint8_t { kSparseValues = 1, kDenseField = 5, kTensorName = 8 };
  std::string encoded;
  wire::for_each_field(initializer.field.view, "an initializer", [&](const wire::Field& field) {
    const std::string label = wire::field(kTensorName, name);
    const bool is_dense = field.number == kDenseField;
    encoded = wire::field(field.number,
                          field.text() + (is_dense ? label : wire::field(kSparseValues, label)));
  });
  initializer.name = name;
  initializer.field = Bytes::of(std::move(encoded));
}

class Inliner {
 public:
  explicit Inliner(const ModelProto& model) {
    for (const FunctionProto& function : model.functions) {
      functions_.emplace(Key{function.domain, function.name, function.overload}, &function);
    }
    add_defined_names(model.graph, tensor_names_);
    for (const NodePtr& node : model.graph.nodes) node_names_.insert(node->name);
  }

  std::vector<NodePtr> expand_main_graph(const GraphProto& graph, Opsets& opsets) {
    Frame frame{opsets};
    return expand_nodes(graph, frame);
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  /// One call, or with no `call`, the main graph.
  struct Frame {
    Opsets& opsets;  // of the graph that the nodes go to
    const Frame* caller = nullptr;
    const NodeProto* call = nullptr;
    const FunctionProto* function = nullptr;
    std::string prefix;
    std::unordered_map<std::string, std::string> names;
  };

  void charge(int64_t nodes, size_t bytes) {
    nodes_ += nodes;
    bytes_ += static_cast<int64_t>(bytes);
    if (nodes_ > kMaxExpandedNodes || bytes_ > kMaxExpandedBytes) {
      unsupported("its functions expand past the limit of {} nodes or {} MB", kMaxExpandedNodes,
                  kMaxExpandedBytes >> 20);
    }
  }

  void descend() {
    if (++depth_ > kMaxCallDepth) {
      unsupported("its functions nest deeper than the limit of {}", kMaxCallDepth);
    }
  }

  /// A graph that a caller passes is shared, but is lowered wherever it is used.
  void charge_graph(const GraphProto& graph) {
    descend();
    charge(std::ssize(graph.nodes) + 1, 0);
    for (const NodePtr& node : graph.nodes) {
      for_each_subgraph(*node, [&](const GraphProto& inner) { charge_graph(inner); });
      if (node->body) charge_graph(*node->body);
    }
    --depth_;
  }

  std::string unused_name(const std::string& wish, std::unordered_set<std::string>& taken) {
    std::string name = wish;
    while (!taken.insert(name).second) name = fmt::format("{}_{}", wish, ++suffix_);
    return name;
  }

  std::string renamed(const std::string& name, Frame& frame) {
    if (frame.call == nullptr || name.empty()) return name;
    const auto [entry, is_new] = frame.names.try_emplace(name);
    if (is_new) entry->second = unused_name(frame.prefix + name, tensor_names_);
    charge(0, entry->second.size());
    return entry->second;
  }

  /// Nothing if it refers to an attribute that the call leaves out and that has no default.
  std::optional<Attribute> resolved(const Attribute& attribute, Frame& frame) {
    Attribute result = attribute;
    const bool is_reference = frame.call != nullptr && !attribute.reference.empty();
    if (is_reference) {
      const auto& given = frame.call->attributes;
      const auto& defaults = frame.function->defaults;
      const auto passed = std::ranges::find(given, attribute.reference, &Attribute::name);
      const auto fallback = std::ranges::find(defaults, attribute.reference, &Attribute::name);
      if (passed == given.end() && fallback == defaults.end()) return std::nullopt;
      result = passed != given.end() ? *passed : *fallback;
      result.name = attribute.name;
    }
    if (auto* graph = std::get_if<GraphPtr>(&result.value)) {
      if (is_reference) charge_graph(**graph);
      if (!is_reference) *graph = expand_subgraph(**graph, frame);
    } else if (!std::holds_alternative<Tensor>(result.value)) {
      charge(0, result.encoded.size());
    }
    return result;
  }

  GraphPtr expand_subgraph(const GraphProto& original, Frame& frame) {
    descend();
    GraphProto graph = original;
    for (auto* list : {&graph.inputs, &graph.outputs, &graph.value_info}) {
      for (ValueInfo& info : *list) rename_value(info, renamed(info.name, frame));
    }
    for (Initializer& initializer : graph.initializers) {
      if (frame.call == nullptr) break;
      charge(0, initializer.field.size());
      rename_initializer(initializer, renamed(initializer.name, frame));
    }
    graph.nodes = expand_nodes(original, frame);
    --depth_;
    return std::make_shared<const GraphProto>(std::move(graph));
  }

  NodeProto instance_of(const NodeProto& original, Frame& frame) {
    NodeProto node{original.index, original.name, original.op, original.domain, original.overload};
    if (frame.call != nullptr) {
      node.index = frame.call->index;
      node.name = unused_name(frame.prefix + label_of(original), node_names_);
      charge(1, node.name.size() + node.op.size() + node.domain.size());
    }
    for (const std::string& name : original.inputs) node.inputs.push_back(renamed(name, frame));
    for (const std::string& name : original.outputs) node.outputs.push_back(renamed(name, frame));
    for (const Attribute& attribute : original.attributes) {
      if (auto value = resolved(attribute, frame)) node.attributes.push_back(std::move(*value));
    }
    for_each_subgraph(node, [&](const GraphProto& inner) { add_free_names(inner, node.captured); });
    return node;
  }

  static std::string label_of(const NodeProto& node) {
    return node.name.empty() ? fmt::format("{}_{}", node.op, node.index) : node.name;
  }

  std::vector<NodePtr> expand_nodes(const GraphProto& graph, Frame& frame) {
    std::vector<NodePtr> nodes;
    for (const NodePtr& original : graph.nodes) {
      const auto found = functions_.find({original->domain, original->op, original->overload});
      // Runtimes too prefer their own kernel to a function of the same name.
      const bool is_call = found != functions_.end() && !has_rule(qualified_op(*original));
      bool is_changed = is_call || frame.call != nullptr;
      for_each_subgraph(*original, [&](const GraphProto&) { is_changed = true; });
      if (!is_changed) {
        nodes.push_back(original);
      } else if (is_call) {
        expand_call(instance_of(*original, frame), *found->second, frame, nodes);
      } else {
        nodes.push_back(std::make_shared<const NodeProto>(instance_of(*original, frame)));
      }
    }
    return nodes;
  }

  void expand_call(NodeProto call, const FunctionProto& function, Frame& caller,
                   std::vector<NodePtr>& nodes) {
    for (const Frame* outer = &caller; outer != nullptr; outer = outer->caller) {
      require(outer->function != &function, "the function \"{}\" calls itself", function.name);
    }
    const GraphProto& definition = function.body;
    require(call.inputs.size() <= definition.inputs.size() &&
                call.outputs.size() <= definition.outputs.size(),
            "node \"{}\" has more inputs or outputs than the function \"{}\"", label_of(call),
            function.name);
    const bool conflicts = std::ranges::any_of(function.opsets, [&](const auto& import) {
      const auto same = caller.opsets.find(import.first);
      return same != caller.opsets.end() && same->second != import.second;
    });
    Opsets own_opsets = function.opsets;
    Frame frame{conflicts ? own_opsets : caller.opsets, &caller, &call, &function,
                label_of(call) + "/"};
    frame.opsets.insert(function.opsets.begin(), function.opsets.end());
    own_opsets.insert(caller.opsets.begin(), caller.opsets.end());

    GraphProto body = expand_body(frame);
    if (!conflicts) {
      nodes.insert(nodes.end(), body.nodes.begin(), body.nodes.end());
      return;
    }
    body.opsets = std::make_shared<const Opsets>(std::move(own_opsets));
    add_free_names(body, call.captured);
    call.body = std::make_shared<const GraphProto>(std::move(body));
    nodes.push_back(std::make_shared<const NodeProto>(std::move(call)));
  }

  /// The function's nodes, which read and write the call's own tensors.
  GraphProto expand_body(Frame& frame) {
    const NodeProto& call = *frame.call;
    const GraphProto& definition = frame.function->body;
    charge(0, sizeof(std::string) * (definition.inputs.size() + definition.outputs.size()));
    for (size_t i = 0; i < definition.inputs.size(); ++i) {
      frame.names[definition.inputs[i].name] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    GraphProto body;
    std::vector<NodePtr> copies;  // of outputs that are also inputs or earlier outputs
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const std::string& formal = definition.outputs[i].name;
      if (!call.outputs[i].empty()) frame.names.try_emplace(formal, call.outputs[i]);
      body.outputs.push_back({renamed(formal, frame)});
      if (call.outputs[i].empty() || call.outputs[i] == body.outputs[i].name) continue;
      copies.push_back(std::make_shared<const NodeProto>(
          NodeProto{.index = call.index,
                    .name = unused_name(frame.prefix + formal, node_names_),
                    .op = "Identity",
                    .inputs = {body.outputs[i].name},
                    .outputs = {call.outputs[i]}}));
    }
    descend();
    body.nodes = expand_nodes(definition, frame);
    --depth_;
    body.nodes.insert(body.nodes.end(), copies.begin(), copies.end());
    return body;
  }

  std::map<Key, const FunctionProto*> functions_;
  std::unordered_set<std::string> tensor_names_;
  std::unordered_set<std::string> node_names_;
  int64_t suffix_ = 0;
  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
  int depth_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) {
  if (model.functions.empty()) return;
  std::unordered_set<std::string> in_file;
  add_defined_names(model.graph, in_file);
  const Opsets imported = model.opsets;
  model.graph.nodes = Inliner(model).expand_main_graph(model.graph, model.opsets);

  for (const NodePtr& node : model.graph.nodes) {
    for (const std::string& name : node->outputs) {
      if (!in_file.contains(name)) model.inlined_tensors.insert(name);
    }
  }
  enum : uint8_t { kDomain = 1, kVersion = 2, kImport = 8 };
  for (const auto& [domain, version] : model.opsets) {
    if (imported.contains(domain)) continue;
    model.other_fields.push_back(Bytes::of(
        wire::field(kImport, wire::field(kDomain, domain) + wire::field(kVersion, version))));
  }
}

}  // namespace assay::onnx
