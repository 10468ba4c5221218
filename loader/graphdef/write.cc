// A draft as a file.
#include <algorithm>

#include "loader/graphdef/draft.h"
#include "loader/graphdef/edit.h"
#include "loader/graphdef/library.h"
#include "loader/graphdef/signature.h"
#include "loader/graphdef/tensor_proto.h"
#include "loader/wire.h"

namespace assay::graphdef {
namespace {

/// Late enough that a shape with no axes is a scalar's, and that every runtime accepts.
constexpr int64_t kUsualProducer = 27;

Attribute tensor_attribute(const std::string& name, const Tensor& tensor) {
  return {.name = name, .kind = Attribute::kTensor, .messages = {Bytes::of(write_tensor(tensor))}};
}

int64_t type_code(DType dtype) {
  if (code_of(dtype) == kNoType) unsupported("TensorFlow has no type {}", dtype);
  return code_of(dtype);
}

/// `kind` is the signature's word, for what a draft holds in the form of something else.
Attribute attribute_from(const std::string& name, const AttributeValue& value,
                         std::string_view kind) {
  using enum Attribute::Kind;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor_attribute(name, *tensor);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return {name, kind == "bool" ? kFlag : kInteger, false, {*integer}};
  }
  if (const auto* real = std::get_if<double>(&value)) return {name, kReal, false, {}, {*real}};
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (kind != "type") return {name, kText, false, {}, {}, {*text}};
    require(parse_dtype(*text).has_value(), "{} must be an element type, such as i32", name);
    return {name, kType, false, {type_code(parse_dtype(*text).value_or(DType::unknown))}};
  }
  if (const auto* integers = std::get_if<Dims>(&value)) {
    if (kind != "shape") return {name, kInteger, true, *integers};
    return {.name = name, .kind = kShape, .messages = {Bytes::of(write_shape(*integers))}};
  }
  if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    return {name, kReal, true, {}, *reals};
  }
  require(std::holds_alternative<Names>(value), "attribute \"{}\" has no value", name);
  return {name, kText, true, {}, {}, std::get<Names>(value)};
}

class GraphWriter {
 public:
  explicit GraphWriter(const Draft& draft) : draft_(draft) {
    for (const auto& [name, tensor] : draft.tensors) codes_[name] = code_of(tensor.type.dtype);
  }

  Bytes write() {
    for (const std::string& name : draft_.inputs) {
      type_code(draft_.tensors.at(name).type.dtype);
      if (draft_.tensors.at(name).type.is_list()) unsupported("a list cannot be an input");
      add(placeholder_node(name, draft_.tensors.at(name).type));
    }
    for (const auto& [name, tensor] : draft_.tensors) {
      if (!tensor.constant) continue;
      add({.name = name,
           .op = "Const",
           .attributes = {{"dtype", Attribute::kType, false, {type_code(tensor.constant.dtype())}},
                          tensor_attribute("value", tensor.constant)}});
    }
    for (const DraftNode& node : draft_.nodes) {
      const auto* region = std::any_cast<RegionOrigin>(&node.origin);
      if (region != nullptr) add_region(node, *region);
      if (region == nullptr) add(plain_node(node));
    }
    return Bytes::of(std::move(file_) + ending());
  }

 private:
  void add(NodeDef node) {
    require(port_of(node.name).node == node.name, "a node cannot be named \"{}\"", node.name);
    if (!written_.insert(node.name).second) return;  // two regions may share a Switch
    std::erase_if(node.attributes, [](const Attribute& one) {
      return one.name == "_class" || one.name == "_output_shapes" || one.name == kOutputMarks;
    });
    Dims marks;
    for (int i = 0; i < std::ssize(draft_.outputs); ++i) {
      const Port port = port_of(draft_.outputs[i]);
      if (port.node == node.name) marks.insert(marks.end(), {i, port.output});
    }
    if (!marks.empty()) node.attributes.push_back({kOutputMarks, Attribute::kInteger, true, marks});
    const auto* graph = std::any_cast<std::shared_ptr<const GraphDef>>(&draft_.origin);
    calls_ = calls_ || (graph != nullptr && !functions_called(node, **graph).empty());
    file_ += wire::field(1, write_node(node));
  }

  void add_region(const DraftNode& node, const RegionOrigin& region) {
    for (const NodePtr& inner : region.nodes) {
      NodeDef copy = *inner;
      for (std::string& input : copy.inputs) {
        const size_t i = std::ranges::find(region.inputs, input) - region.inputs.begin();
        if (i < region.inputs.size()) input = node.inputs.at(i);
      }
      add(std::move(copy));
    }
  }

  NodeDef plain_node(const DraftNode& node) {
    const auto* origin = std::any_cast<NodePtr>(&node.origin);
    NodeDef def = origin != nullptr ? **origin : NodeDef();
    def.name = port_of(node.outputs.at(node.outputs.size() - 1)).node;
    def.op = node.op;
    def.inputs = node.inputs;
    def.controls.clear();
    const Signature* signature = find_signature(node.op);
    for (const auto& [name, value] : node.attributes) {
      const Attribute* old = def.find(name);
      std::string_view kind = old != nullptr && old->kind == Attribute::kFlag ? "bool" : "";
      if (signature != nullptr && signature->parameter(name) != nullptr) {
        kind = signature->parameter(name)->kind;
      }
      std::erase_if(def.attributes, [&key = name](const Attribute& x) { return x.name == key; });
      def.attributes.push_back(attribute_from(name, value, kind));
    }
    if (signature == nullptr) return def;
    if (origin == nullptr) add_implied(def, *signature);
    const Dims codes = signature->output_codes(def);
    for (size_t i = 0; i < std::min(codes.size(), node.outputs.size()); ++i) {
      codes_[node.outputs[i]] = codes[i];
    }
    return def;
  }

  /// The types and counts that follow from a new node's inputs.
  void add_implied(NodeDef& def, const Signature& signature) {
    const auto is_single = [](const Signature::Argument& one) { return one.count.empty(); };
    const auto singles = std::ranges::count_if(signature.inputs, is_single);
    const auto groups = std::ssize(signature.inputs) - singles;
    const int64_t count = (std::ssize(def.inputs) - singles) / std::max<int64_t>(groups, 1);
    const auto imply = [&](std::string_view name, Attribute::Kind kind, int64_t value) {
      if (def.find(name) == nullptr)
        def.attributes.push_back({std::string(name), kind, false, {value}});
    };
    int64_t first = 0;
    for (const Signature::Argument& argument : signature.inputs) {
      require(first >= 0 && first < std::ssize(def.inputs), "it has too few inputs");
      if (!is_single(argument)) imply(argument.count, Attribute::kInteger, count);
      if (!argument.has_fixed_type())
        imply(argument.type, Attribute::kType, codes_[def.inputs[first]]);
      first += is_single(argument) ? 1 : count;
    }
  }

  /// The versions, and the library if anything calls it.
  std::string ending() const {
    const auto* graph = std::any_cast<std::shared_ptr<const GraphDef>>(&draft_.origin);
    const int64_t producer = std::max(graph != nullptr ? (*graph)->producer : 0, kUsualProducer);
    std::string fields = wire::field(4, wire::field(1, producer));
    if (!calls_) return fields;
    for (const Bytes& piece : (*graph)->other_fields) {
      wire::for_each_field(piece.view, "the graph", [&](const wire::Field& field) {
        if (field.number == 2) fields += field.whole;
      });
    }
    return fields;
  }

  const Draft& draft_;
  std::unordered_map<std::string, int64_t> codes_;  // of the tensors whose types are known
  NameSet written_;
  std::string file_;
  bool calls_ = false;
};

}  // namespace

Bytes write_draft(const Draft& draft) { return GraphWriter(draft).write(); }

}  // namespace assay::graphdef
