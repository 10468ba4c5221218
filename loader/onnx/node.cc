#include "loader/onnx/node.h"

#include <fmt/format.h>

#include <algorithm>

#include "loader/onnx/scope.h"

namespace assay::onnx {

UnknownChoice::UnknownChoice(std::string_view name, std::string_view given,
                             std::vector<std::string> known)
    : InvalidInput(fmt::format("attribute \"{}\" cannot be \"{}\"; it takes {}", name, given,
                               fmt::join(known, ", "))),
      attribute(name),
      words(std::move(known)) {}

OnnxNode::OnnxNode(const NodeProto& proto, OpsetsPtr opsets, Builder& builder,
                   const Exprs& operands, Promises& promises)
    : proto_(proto),
      opsets_(std::move(opsets)),
      opset_(opset_of(proto, *opsets_)),
      builder_(builder),
      operands_(operands),
      promises_(promises),
      was_read_(proto.attributes.size()) {}

Expr OnnxNode::input(int i) const {
  require(has_input(i), "input {} is missing", i);
  return operands_[i];
}

Exprs OnnxNode::inputs(int first) const {
  Exprs result;
  for (int i = first; i < input_count(); ++i) result.push_back(input(i));
  return result;
}

Dims OnnxNode::constant_integers(int i) const {
  const Expr operand = input(i);
  require(is_integer(operand.dtype()), "input {} must hold integers, not {}", i, operand.type());
  if (operand.shape().is_known() && product(operand.shape().dims()) == 0) return {};
  return operand.constant().ints();
}

void OnnxNode::promise(int output, const Type& type) {
  if (output < std::ssize(promises_)) promises_[output] = type.without_value();
}

bool OnnxNode::has(std::string_view name) const {
  return std::any_of(proto_.attributes.begin(), proto_.attributes.end(),
                     [&](const Attribute& attribute) { return attribute.name == name; });
}

template <class T>
T OnnxNode::get(std::string_view name, const std::optional<T>& otherwise, std::string_view kind) {
  for (size_t i = 0; i < proto_.attributes.size(); ++i) {
    if (proto_.attributes[i].name != name) continue;
    was_read_[i] = true;
    const T* value = std::get_if<T>(&proto_.attributes[i].value);
    require(value != nullptr, "attribute \"{}\" must be {}", name, kind);
    return *value;
  }
  require(otherwise.has_value(), "attribute \"{}\" is missing", name);
  return *otherwise;
}

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> otherwise) {
  return get(name, otherwise, "an integer");
}

double OnnxNode::real(std::string_view name, std::optional<double> otherwise) {
  // Attributes are float32, and so are their defaults.
  return static_cast<float>(get(name, otherwise, "a float"));
}

std::string OnnxNode::text(std::string_view name, const std::optional<std::string>& otherwise) {
  return get(name, otherwise, "a string");
}

Dims OnnxNode::integers(std::string_view name, const std::optional<Dims>& otherwise) {
  return get(name, otherwise, "a list of integers");
}

std::vector<double> OnnxNode::reals(std::string_view name,
                                    const std::optional<std::vector<double>>& otherwise) {
  return get(name, otherwise, "a list of floats");
}

std::vector<std::string> OnnxNode::texts(std::string_view name,
                                         const std::optional<std::vector<std::string>>& otherwise) {
  return get(name, otherwise, "a list of strings");
}

Tensor OnnxNode::tensor(std::string_view name) { return get<Tensor>(name, {}, "a tensor"); }
Type OnnxNode::type(std::string_view name) { return get<Type>(name, {}, "a type"); }
GraphPtr OnnxNode::graph(std::string_view name) { return get<GraphPtr>(name, {}, "a graph"); }

DType OnnxNode::dtype(std::string_view name, std::optional<DType> otherwise) {
  return otherwise && !has(name) ? *otherwise : dtype_from_code(integer(name));
}

void OnnxNode::ignore(std::initializer_list<std::string_view> names) {
  for (size_t i = 0; i < proto_.attributes.size(); ++i) {
    if (std::count(names.begin(), names.end(), proto_.attributes[i].name) > 0) was_read_[i] = true;
  }
}

Exprs OnnxNode::lower_subgraph(const GraphProto& body, Builder& builder, const Exprs& inputs,
                               const Exprs& captured) const {
  Scope scope(builder, body.opsets ? body.opsets : opsets_, body);
  for (size_t i = 0; i < captured.size(); ++i) scope.define(proto_.captured[i], captured[i]);
  for (const Initializer& initializer : body.initializers) {
    scope.define(initializer.name, builder.constant(initializer.tensor));
  }
  // Old files list the initializers as further inputs.
  const auto has_default = [&](const ValueInfo& input) {
    return std::ranges::count(body.initializers, input.name, &Initializer::name) > 0;
  };
  require(body.inputs.size() >= inputs.size() &&
              std::all_of(body.inputs.begin() + std::ssize(inputs), body.inputs.end(), has_default),
          "its subgraph takes {} inputs, not {}", body.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) scope.define(body.inputs[i].name, inputs[i]);

  const std::vector<std::string>& places = builder.graph().places;
  const size_t outer_places = places.size();
  for (const NodePtr& node : body.nodes) {
    const size_t place = places.size();
    const std::string why = scope.lower(node);
    if (!why.empty()) unsupported("inside it, {}: {}", places[place], why);
  }
  if (outer_places > 0) builder.enter(places[outer_places - 1]);
  Exprs outputs;
  for (const ValueInfo& output : body.outputs) outputs.push_back(scope.find(output.name));
  return outputs;
}

void OnnxNode::require_all_read() const {
  for (size_t i = 0; i < was_read_.size(); ++i) {
    // Names that start with two underscores are a runtime's own notes.
    const std::string& name = proto_.attributes[i].name;
    if (!was_read_[i] && !name.starts_with("__")) unsupported("unknown attribute \"{}\"", name);
  }
}

}  // namespace assay::onnx
