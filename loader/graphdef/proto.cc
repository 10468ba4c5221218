#include "loader/graphdef/proto.h"

#include <algorithm>
#include <charconv>

#include "loader/text_proto/reader.h"
#include "loader/wire.h"

namespace assay::graphdef {
namespace {

// A backend gets the binary form of a text file, so this names all that TensorFlow needs of one.
constexpr std::string_view kTextNames = R"(
  Graph { node=1:Node library=2:Library version=3:int versions=4:Versions }
  CustomOperators { custom_op=1:Node }
  Versions { producer=1:int min_consumer=2:int bad_consumers=3:int }
  Node { name=1:string op=2:string input=3:string device=4:string attr=5:Entry }
  Entry { key=1:string value=2:Value }
  Value { list=1:List s=2:string i=3:int f=4:float b=5:bool type=6:Type shape=7:Shape
          tensor=8:Tensor placeholder=9:string func=10:Call }
  List { s=2:string i=3:int f=4:float b=5:bool type=6:Type shape=7:Shape tensor=8:Tensor
         func=9:Call }
  Call { name=1:string attr=2:Entry }
  Shape { dim=2:Size unknown_rank=3:bool }
  Size { size=1:int name=2:string }
  Tensor { dtype=1:Type tensor_shape=2:Shape version_number=3:int tensor_content=4:string
           float_val=5:float double_val=6:double int_val=7:int string_val=8:string
           scomplex_val=9:float int64_val=10:int bool_val=11:bool dcomplex_val=12:double
           half_val=13:int uint32_val=16:int uint64_val=17:int float8_val=18:string }
  Library { function=1:Function }
  Function { signature=1:Signature node_def=3:Node ret=4:Pair attr=5:Entry control_ret=6:Pair }
  Pair { key=1:string value=2:string }
  Signature { name=1:string input_arg=2:Argument output_arg=3:Argument attr=4:Parameter
              is_stateful=17:bool control_output=20:string }
  Argument { name=1:string type=3:Type type_attr=4:string number_attr=5:string
             type_list_attr=6:string }
  Parameter { name=1:string type=2:string default_value=3:Value allowed_values=7:Value }
  enum Type {
    DT_INVALID=0 DT_FLOAT=1 DT_DOUBLE=2 DT_INT32=3 DT_UINT8=4 DT_INT16=5 DT_INT8=6 DT_STRING=7
    DT_COMPLEX64=8 DT_INT64=9 DT_BOOL=10 DT_QINT8=11 DT_QUINT8=12 DT_QINT32=13 DT_BFLOAT16=14
    DT_QINT16=15 DT_QUINT16=16 DT_UINT16=17 DT_COMPLEX128=18 DT_HALF=19 DT_RESOURCE=20
    DT_VARIANT=21 DT_UINT32=22 DT_UINT64=23 DT_FLOAT8_E5M2=24 DT_FLOAT8_E4M3FN=25 DT_INT4=29
    DT_UINT4=30 DT_FLOAT_REF=101 DT_DOUBLE_REF=102 DT_INT32_REF=103 DT_STRING_REF=107
    DT_INT64_REF=109 DT_BOOL_REF=110 DT_HALF_REF=119 }
)";

Bytes binary_form(const Bytes& file, std::string_view message) {
  static const text_proto::Schema schema(kTextNames);
  return text_proto::as_wire(file, schema[message]);
}

std::string_view field_of(std::string_view message, uint32_t number, std::string_view name) {
  std::string_view found;
  wire::for_each_field(message, name, [&](const wire::Field& field) {
    if (field.number == number) found = field.bytes();
  });
  return found;
}

/// A list numbers its functions 9, where a single value has its placeholder.
constexpr uint32_t kListedFunction = 9;

void add_item(Attribute& attribute, const wire::Field& field, const Bytes& file) {
  using enum Attribute::Kind;
  if (field.number < Attribute::kText || field.number > Attribute::kFunction) return;
  const bool is_function = attribute.is_list && field.number == kListedFunction;
  const auto kind = is_function ? kFunction : static_cast<Attribute::Kind>(field.number);
  require(attribute.kind == kEmpty || attribute.kind == kind,
          "attribute \"{}\" has values of two kinds", attribute.name);
  attribute.kind = kind;
  if (kind == kText || kind == kPlaceholder) attribute.texts.push_back(field.text());
  if (kind == kInteger || kind == kFlag || kind == kType) field.append_integers(attribute.integers);
  if (kind == kShape || kind == kTensor) attribute.messages.push_back(file.part(field.bytes()));
  if (kind == kFunction) attribute.texts.emplace_back(field_of(field.bytes(), 1, "a function"));
  if (kind != kReal) return;
  std::string bytes;
  field.append_fixed(bytes, sizeof(float));
  const Dim count = std::ssize(bytes) / 4;
  const Tensor reals = Tensor::over(DType::f32, {count}, Bytes::of(std::move(bytes)));
  std::ranges::copy(reals.doubles(), std::back_inserter(attribute.reals));
}

Attribute parse_attribute(const Bytes& entry) {
  Attribute attribute{std::string(field_of(entry.view, 1, "an attribute"))};
  const auto add = [&](const wire::Field& field) { add_item(attribute, field, entry); };
  wire::for_each_field(field_of(entry.view, 2, "an attribute"), "an attribute",
                       [&](const wire::Field& field) {
                         if (field.number != 1) return add(field);
                         attribute.is_list = true;
                         wire::for_each_field(field.bytes(), "a list", add);
                       });
  return attribute;
}

std::string write_attribute(const Attribute& attribute) {
  const bool is_function = attribute.kind == Attribute::kFunction;
  const uint32_t number =
      attribute.is_list && is_function ? kListedFunction : uint32_t{attribute.kind};
  std::string items;
  for (const int64_t value : attribute.integers) items += wire::field(number, value);
  for (const double value : attribute.reals) {
    protozero::pbf_writer(items).add_float(number, static_cast<float>(value));
  }
  for (const std::string& text : attribute.texts) {
    items += wire::field(number, is_function ? wire::field(1, text) : text);
  }
  for (const Bytes& message : attribute.messages) items += wire::field(number, message.view);
  return wire::field(1, attribute.name) +
         wire::field(2, attribute.is_list ? wire::field(1, items) : items);
}

void add_node(std::vector<NodePtr>& nodes, const Bytes& message, bool is_in_function) {
  const auto index = static_cast<int>(nodes.size());
  NodeDef node = at_place(fmt::format("node #{}", index), [&] { return parse_node(message); });
  require(!node.name.empty() && !node.op.empty(), "node #{} has no {}", index,
          node.name.empty() ? "name" : "operator");
  node.index = index;
  for (std::string& input : node.inputs) {
    if (!is_in_function) input = tensor_name(port_of(input));
  }
  nodes.push_back(std::make_shared<const NodeDef>(std::move(node)));
}

void add_function(GraphDef& graph, const Bytes& message) {
  FunctionDef function;
  std::string name;
  std::map<std::string_view, std::string_view> returned;
  const auto read_signature = [&](const wire::Field& field) {
    if (field.number == 1) name = field.text();
    if (field.number != 2 && field.number != 3) return;
    (field.number == 2 ? function.arguments : function.result_names)
        .emplace_back(field_of(field.bytes(), 1, "an argument"));
  };
  wire::for_each_field(message.view, "a function", [&](const wire::Field& field) {
    if (field.number == 1) wire::for_each_field(field.bytes(), "a signature", read_signature);
    if (field.number == 3) add_node(function.nodes, message.part(field.bytes()), true);
    if (field.number == 4) {
      returned[field_of(field.bytes(), 1, "a result")] = field_of(field.bytes(), 2, "a result");
    }
  });
  for (const std::string& result : function.result_names) {
    function.results.emplace_back(returned[result]);
  }
  graph.functions[name] = std::move(function);
}

}  // namespace

const Attribute* NodeDef::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t NodeDef::integer(std::string_view attribute, int64_t otherwise) const {
  const Attribute* found = find(attribute);
  return found != nullptr && found->integers.size() == 1 ? found->integers[0] : otherwise;
}

NodeDef parse_node(const Bytes& message) {
  NodeDef node{.encoded = message};
  wire::for_each_field(message.view, "a node", [&](const wire::Field& field) {
    if (field.number == 1) node.name = field.text();
    if (field.number == 2) node.op = field.text();
    if (field.number == 3 && field.bytes().starts_with('^')) {
      node.controls.emplace_back(field.bytes().substr(1));
    } else if (field.number == 3) {
      node.inputs.push_back(field.text());
    }
    if (field.number == 5) node.attributes.push_back(parse_attribute(message.part(field.bytes())));
  });
  return node;
}

GraphDef parse_graph(const Bytes& file) {
  GraphDef graph{binary_form(file, "Graph")};
  const Bytes& bytes = graph.file;
  wire::for_each_field(bytes.view, "the graph", [&](const wire::Field& field) {
    if (field.number == 1) return add_node(graph.nodes, bytes.part(field.bytes()), false);
    graph.other_fields.push_back(bytes.part(field.whole));
    if (field.number == 2) {
      wire::for_each_field(field.bytes(), "the library", [&](const wire::Field& entry) {
        if (entry.number == 1) add_function(graph, bytes.part(entry.bytes()));
      });
    }
    if (field.number == 4) {
      wire::for_each_field(field.bytes(), "the versions", [&](const wire::Field& version) {
        if (version.number == 1) graph.producer = version.integer();
      });
    }
  });
  return graph;
}

std::vector<NodeDef> parse_custom_operators(const Bytes& file) {
  const Bytes bytes = binary_form(file, "CustomOperators");
  std::vector<NodeDef> nodes;
  wire::for_each_field(bytes.view, "the file", [&](const wire::Field& field) {
    require(field.number == 1, "it holds something other than custom_op entries");
    nodes.push_back(parse_node(bytes.part(field.bytes())));
  });
  return nodes;
}

std::string write_node(const NodeDef& node) {
  std::string message = wire::field(1, node.name) + wire::field(2, node.op);
  for (const std::string& input : node.inputs) message += wire::field(3, input);
  for (const std::string& control : node.controls) message += wire::field(3, "^" + control);
  for (const Attribute& one : node.attributes) message += wire::field(5, write_attribute(one));
  return message;
}

Port port_of(std::string_view tensor) {
  const size_t colon = tensor.rfind(':');
  if (colon == std::string_view::npos) return {tensor};
  uint16_t output = 0;
  const auto [end, error] = std::from_chars(tensor.begin() + colon + 1, tensor.end(), output);
  if (error != std::errc() || end != tensor.end()) return {tensor};
  return {tensor.substr(0, colon), output};
}

std::string tensor_name(const Port& port) {
  return port.output == 0 ? std::string(port.node) : fmt::format("{}:{}", port.node, port.output);
}

}  // namespace assay::graphdef
