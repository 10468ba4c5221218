#include "loader/onnx/proto.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "loader/wire.h"

namespace assay::onnx {
namespace {

using wire::Field;
using wire::for_each_field;

constexpr int kMaxNesting = 64;

std::string domain_named(const Field& field) {
  return field.bytes() == "ai.onnx" ? "" : field.text();
}

void parse_opset(std::string_view bytes, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  for_each_field(bytes, "an opset", [&](const Field& field) {
    if (field.number == 1) domain = domain_named(field);
    if (field.number == 2) version = field.integer();
  });
  opsets[domain] =
      std::max(opsets[domain], static_cast<int>(std::clamp<int64_t>(version, 0, 1 << 20)));
}

void parse_shape(std::string_view bytes, ValueInfo& info) {
  Dims dims;
  for_each_field(bytes, "a shape", [&](const Field& axis) {
    if (axis.number != 1) return;
    dims.push_back(kUnknown);
    info.axis_names.emplace_back();
    for_each_field(axis.bytes(), "a size", [&](const Field& field) {
      if (field.number == 1) dims.back() = std::max(field.integer(), kUnknown);
      if (field.number == 2) info.axis_names.back() = field.text();
    });
  });
  info.type.shape = dims;
}

void parse_type(std::string_view bytes, ValueInfo& info) {
  enum : uint8_t { kTensor = 1, kSequence = 4, kMap = 5, kSparse = 8, kOptional = 9 };
  Form& form = info.type.form;
  for_each_field(bytes, "a type", [&](const Field& kind) {
    if (kind.number == kTensor || kind.number == kSparse) {
      for_each_field(kind.bytes(), "a tensor type", [&](const Field& field) {
        if (field.number == 1 && field.integer() != 0) {
          info.type.dtype = dtype_from_code(field.integer());
        }
        if (field.number == 2) parse_shape(field.bytes(), info);
      });
    } else if (kind.number == kSequence || kind.number == kOptional) {
      if (form != Form::tensor && (form != Form::optional_tensor || kind.number == kOptional)) {
        unsupported("nested sequences are not supported");
      }
      form = kind.number == kOptional ? Form::optional_tensor
             : form == Form::tensor   ? Form::list
                                      : Form::optional_list;
      for_each_field(kind.bytes(), "a sequence type", [&](const Field& field) {
        if (field.number == 1) parse_type(field.bytes(), info);
      });
    } else if (kind.number == kMap) {
      unsupported("maps are not supported");
    }
  });
}

/// Orders the nodes so that each follows those that feed it, and otherwise as in the file.
void sort_nodes(std::vector<NodePtr>& nodes) {
  std::unordered_map<std::string_view, size_t> producer;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i]->outputs) {
      require(name.empty() || producer.emplace(name, i).second, "two nodes write \"{}\"", name);
    }
  }
  std::vector<std::vector<size_t>> consumers(nodes.size());
  std::vector<int> missing(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : names_read_by(*nodes[i])) {
      const auto found = producer.find(name);
      if (found == producer.end()) continue;
      consumers[found->second].push_back(i);
      ++missing[i];
    }
    if (missing[i] == 0) ready.push(i);
  }
  std::vector<NodePtr> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(nodes[next]);
    for (const size_t consumer : consumers[next]) {
      if (--missing[consumer] == 0) ready.push(consumer);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    require(missing[i] == 0, "node #{} ({}) depends on a cycle", i, nodes[i]->op);
  }
  nodes = std::move(sorted);
}

class Parser {
 public:
  Parser(Bytes file, const std::string& path) : file_(std::move(file)), external_(path) {}

  ModelProto model() {
    ModelProto model{file_};
    bool has_graph = false;
    for_each_field(file_.view, "the file", [&](const Field& field) {
      if (field.number == 7) {
        has_graph = true;
        return add_to_graph(field.bytes(), model.graph);
      }
      if (field.number == 8) parse_opset(field.bytes(), model.opsets);
      if (field.number == 25) model.functions.push_back(function(field.bytes()));
      model.other_fields.push_back(file_.part(field.whole));
    });
    require(has_graph, "it has no graph: it is truncated, or is not a model");
    require(!model.opsets.empty(), "it names no opset: it is truncated, or older than ONNX 1.0");
    sort_nodes(model.graph.nodes);
    model.external_files = external_.opened();
    return model;
  }

 private:
  ValueInfo value_info(std::string_view bytes) const {
    ValueInfo info{.encoded = file_.part(bytes)};
    try {
      for_each_field(bytes, "a value", [&](const Field& field) {
        if (field.number == 1) info.name = field.text();
        if (field.number == 2) parse_type(field.bytes(), info);
      });
    } catch (const Unsupported& error) {
      info.type = {};
      info.unsupported = error.what();
    }
    return info;
  }

  void add_to_graph(std::string_view bytes, GraphProto& graph) {
    for_each_field(bytes, "a graph", [&](const Field& field) {
      if (field.number == 1) return add_node(field.bytes(), graph);
      if (field.number == 11) return graph.inputs.push_back(value_info(field.bytes()));
      if (field.number == 12) return graph.outputs.push_back(value_info(field.bytes()));
      if (field.number == 13) return graph.value_info.push_back(value_info(field.bytes()));
      if (field.number != 5 && field.number != 15) {
        return graph.other_fields.push_back(file_.part(field.whole));
      }
      const auto read = field.number == 5 ? read_tensor : read_sparse_tensor;
      auto [name, tensor] = read(file_.part(field.bytes()), &external_);
      graph.initializers.push_back({std::move(name), std::move(tensor), file_.part(field.whole)});
    });
  }

  GraphPtr subgraph(std::string_view bytes) {
    if (++depth_ > kMaxNesting) unsupported("graphs nest deeper than the limit of {}", kMaxNesting);
    GraphProto graph;
    add_to_graph(bytes, graph);
    sort_nodes(graph.nodes);
    --depth_;
    return std::make_shared<const GraphProto>(std::move(graph));
  }

  void add_node(std::string_view bytes, GraphProto& graph) {
    NodeProto node{.index = static_cast<int>(graph.nodes.size()), .encoded = file_.part(bytes)};
    try {
      for_each_field(bytes, "a node", [&](const Field& field) {
        if (field.number == 1) node.inputs.push_back(field.text());
        if (field.number == 2) node.outputs.push_back(field.text());
        if (field.number == 3) node.name = field.text();
        if (field.number == 4) node.op = field.text();
        if (field.number == 5) node.attributes.push_back(attribute(field.bytes()));
        if (field.number == 7) node.domain = domain_named(field);
        if (field.number == 8) node.overload = field.text();
      });
    } catch (Error& error) {
      error.add_place(fmt::format("node #{}", node.index));
      throw;
    }
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<GraphPtr>(&attribute.value)) {
        add_free_names(**body, node.captured);
      }
    }
    graph.nodes.push_back(std::make_shared<const NodeProto>(std::move(node)));
  }

  Attribute attribute(std::string_view bytes) {
    Attribute result{.encoded = bytes};
    auto& value = result.value;
    int64_t type = 0;
    std::string floats;
    Dims integers;
    std::vector<std::string> texts;
    for_each_field(bytes, "an attribute", [&](const Field& field) {
      const uint32_t number = field.number;
      if (number == 1) result.name = field.text();
      if (number == 2) value = double{field.real()};
      if (number == 3) value = field.integer();
      if (number == 4) value = field.text();
      if (number == 5) value = read_tensor(file_.part(field.bytes()), &external_).tensor;
      if (number == 6) value = subgraph(field.bytes());
      if (number == 7) field.append_fixed(floats, sizeof(float));
      if (number == 8) field.append_integers(integers);
      if (number == 9) texts.push_back(field.text());
      if (number == 14) value = value_info(wire::field(2, field.bytes())).type;
      if (number == 20) type = field.integer();
      if (number == 21) result.reference = field.text();
      if (number == 22) value = read_sparse_tensor(file_.part(field.bytes()), &external_).tensor;
    });
    if (value.index() != 0) return result;
    // Some writers leave out a zero, and an empty list has no field at all: only the type is left.
    enum : uint8_t { kFloat = 1, kInt = 2, kString = 3, kFloats = 6, kInts = 7, kStrings = 8 };
    if (type == kFloat) value = 0.0;
    if (type == kInt) value = int64_t{0};
    if (type == kString) value = std::string();
    if (type == kFloats || !floats.empty()) {
      const Dim count = std::ssize(floats) / 4;
      value = Tensor::over(DType::f32, {count}, Bytes::of(std::move(floats))).doubles();
    }
    if (type == kInts || !integers.empty()) value = std::move(integers);
    if (type == kStrings || !texts.empty()) value = std::move(texts);
    return result;
  }

  FunctionProto function(std::string_view bytes) {
    FunctionProto result;
    for_each_field(bytes, "a function", [&](const Field& field) {
      if (field.number == 1) result.name = field.text();
      if (field.number == 4) result.body.inputs.push_back({field.text()});
      if (field.number == 5) result.body.outputs.push_back({field.text()});
      if (field.number == 7) add_node(field.bytes(), result.body);
      if (field.number == 9) parse_opset(field.bytes(), result.opsets);
      if (field.number == 10) result.domain = domain_named(field);
      if (field.number == 11) result.defaults.push_back(attribute(field.bytes()));
      if (field.number == 13) result.overload = field.text();
    });
    sort_nodes(result.body.nodes);
    return result;
  }

  Bytes file_;
  ExternalFiles external_;
  int depth_ = 0;
};

}  // namespace

ModelProto parse_model(const Bytes& file, const std::string& path) {
  return Parser(file, path).model();
}

std::string write_value_info(const std::string& name, const Type& type,
                             const std::vector<std::string>& axis_names) {
  using wire::field;
  if (type.dtype == DType::unknown) return field(1, name);
  std::string tensor = field(1, code_of(type.dtype));
  if (type.shape.has_rank()) {
    std::string shape;
    for (size_t axis = 0; axis < type.dims().size(); ++axis) {
      const Dim size = type.dims()[axis];
      const bool is_named = axis < axis_names.size() && !axis_names[axis].empty();
      shape += field(1, size != kUnknown ? field(1, size)
                        : is_named       ? field(2, axis_names[axis])
                                         : "");
    }
    tensor += field(2, shape);
  }
  std::string encoded = field(1, tensor);
  if (type.form == Form::list || type.form == Form::optional_list) {
    encoded = field(4, field(1, encoded));
  }
  if (type.form == Form::optional_tensor || type.form == Form::optional_list) {
    encoded = field(9, field(1, encoded));
  }
  return field(1, name) + field(2, encoded);
}

void add_free_names(const GraphProto& graph, std::vector<std::string>& captured) {
  std::unordered_set<std::string> known(captured.begin(), captured.end());
  for (const ValueInfo& input : graph.inputs) known.insert(input.name);
  for (const Initializer& initializer : graph.initializers) known.insert(initializer.name);
  for (const NodePtr& node : graph.nodes) known.insert(node->outputs.begin(), node->outputs.end());
  const auto use = [&](const std::string& name) {
    if (known.insert(name).second) captured.push_back(name);
  };
  for (const NodePtr& node : graph.nodes) std::ranges::for_each(names_read_by(*node), use);
  for (const ValueInfo& output : graph.outputs) use(output.name);
}

std::vector<std::string> names_read_by(const NodeProto& node) {
  std::vector<std::string> names = node.inputs;
  std::erase(names, "");
  names.insert(names.end(), node.captured.begin(), node.captured.end());
  return names;
}

}  // namespace assay::onnx
