// A custom operator whose meaning is a small ONNX model, which is lowered in the node's place.

#include <algorithm>
#include <cmath>

#include "loader/custom/definitions.h"
#include "loader/format.h"
#include "loader/onnx/functions.h"
#include "loader/onnx/node.h"

namespace assay::custom {
namespace {

Tensor value_of(const Attribute& attribute, const Type& wanted) {
  if (attribute.is_unreadable)
    unsupported("assay cannot read the attribute \"{}\"", attribute.name);
  const bool is_text = wanted.dtype == DType::string;
  const auto count = is_text ? std::ssize(attribute.texts) : std::ssize(attribute.numbers);
  const Dims dims = wanted.shape.is_known() ? wanted.dims() : Dims{count};
  const bool is_whole =
      std::ranges::all_of(attribute.numbers, [](double x) { return x == std::trunc(x); });
  require(wanted.dtype != DType::unknown && product(dims) == count &&
              (is_float(wanted.dtype) || is_whole) &&
              (is_text ? attribute.numbers.empty() : attribute.texts.empty()),
          "the attribute \"{}\" does not fit its input {}", attribute.name, wanted);
  return is_text ? Tensor::from_strings(dims, attribute.texts)
                 : Tensor::from_doubles(wanted.dtype, dims, attribute.numbers);
}

/// An input that is named after an attribute gets its value. The others get the operands in order,
/// and then their defaults.
Exprs arguments_for(const onnx::GraphProto& body, const Attributes& attributes, Builder& builder,
                    const Exprs& operands) {
  for (const Attribute& attribute : attributes) {
    if (std::ranges::count(body.inputs, attribute.name, &onnx::ValueInfo::name) > 0) continue;
    // Ignoring it could give a wrong answer.
    invalid("it has no input for the node's attribute \"{}\"", attribute.name);
  }
  Exprs arguments;
  size_t used = 0;
  for (const onnx::ValueInfo& input : body.inputs) {
    const auto attribute = std::ranges::find(attributes, input.name, &Attribute::name);
    const auto fallback =
        std::ranges::find(body.initializers, input.name, &onnx::Initializer::name);
    Expr argument;
    if (attribute != attributes.end()) {
      argument = builder.constant(value_of(*attribute, input.type));
    } else if (used < operands.size()) {
      argument = operands[used++];
    }
    if (!argument) {
      require(fallback != body.initializers.end(),
              "the node has no operand or attribute for its input \"{}\"", input.name);
      argument = builder.constant(fallback->tensor);
    }
    require(input.type.dtype == DType::unknown || input.type.dtype == argument.dtype(),
            "its input \"{}\" takes {}, but the node gives {}", input.name, input.type.dtype,
            argument.dtype());
    arguments.push_back(argument);
  }
  require(used == operands.size(), "it takes {} operands, but the node has {}", used,
          operands.size());
  return arguments;
}

/// Refuses a definition that uses itself, which would never end.
class InUse {
 public:
  explicit InUse(const onnx::ModelProto& model) {
    require(std::ranges::count(models(), &model) == 0, "it uses the operator that it defines");
    models().push_back(&model);
  }
  InUse(const InUse&) = delete;
  ~InUse() { models().pop_back(); }

 private:
  static std::vector<const onnx::ModelProto*>& models() {
    thread_local std::vector<const onnx::ModelProto*> open;
    return open;
  }
};

}  // namespace

Definition definition_by_model(const std::string& path) {
  const Bytes file = Bytes::map_file(path);
  refuse_other_files(file.view);
  const auto proto = std::make_shared<onnx::ModelProto>(
      at_place("not a valid ONNX model", [&] { return onnx::parse_model(file, path); }));
  onnx::inline_functions(*proto);
  const auto opsets = std::make_shared<const onnx::Opsets>(proto->opsets);
  return [=](Attributes attributes) -> Rule {
    return [=, given = std::move(attributes)](Builder& builder, const Exprs& operands,
                                              Promises& promises) {
      return at_place("its definition " + path, [&] {
        const InUse guard(*proto);
        std::ranges::fill(promises, Type());
        const Exprs arguments = arguments_for(proto->graph, given, builder, operands);
        const onnx::NodeProto call;
        const onnx::OnnxNode node(call, opsets, builder, operands, promises);
        return node.lower_subgraph(proto->graph, builder, arguments, {});
      });
    };
  };
}

}  // namespace assay::custom
