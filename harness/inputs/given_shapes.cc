#include "harness/inputs/given_shapes.h"

#include <algorithm>
#include <charconv>

#include "harness/inputs/bind.h"

namespace assay {
namespace {

Dims parse_sizes(std::string_view text, const std::string& argument) {
  Dims dims;
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of("xX,"));
    const std::string_view digits = word.substr(std::min(word.find_first_not_of(' '), word.size()));
    Dim size = -1;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), size).ptr;
    require(size >= 0 && end == digits.data() + digits.size(),
            "--shape {}: \"{}\" is not a size; write NAME=1x3x224x224", argument, word);
    dims.push_back(size);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return dims;
}

}  // namespace

Type GivenShapes::applied_to(const SourceTensor& input) const {
  Type type = input.declared;
  if (of_input.contains(input.name)) type.shape = of_input.at(input.name);
  if (!type.shape.has_rank()) return type;
  Dims dims = type.dims();
  for (size_t axis = 0; axis < std::min(dims.size(), input.axis_names.size()); ++axis) {
    const auto given = of_axis.find(input.axis_names[axis]);
    if (dims[axis] == kUnknown && given != of_axis.end()) dims[axis] = given->second;
  }
  type.shape = dims;
  return type;
}

GivenShapes parse_shapes(const Model& model, const std::vector<std::string>& arguments) {
  GivenShapes given;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    require(equals != std::string::npos, "--shape takes NAME=1x3x224x224, not \"{}\"", argument);
    const std::string name = argument.substr(0, equals);
    const Dims dims = parse_sizes(std::string_view(argument).substr(equals + 1), argument);
    const int tensor = model.find_tensor(name);
    if (std::ranges::count(model.inputs, tensor) > 0) {
      const SourceTensor& input = model.tensors[tensor];
      const Shape& own = input.declared.shape;
      const bool is_resized = has_default_sizes(model) && own.has_rank();
      require(may_equal(is_resized ? Shape::of_rank(own.rank()) : own, dims),
              "--shape {}: the model takes {}", argument, input.declared);
      given.of_input[name] = dims;
      for (size_t axis = 0; axis < input.axis_names.size(); ++axis) {
        given.of_axis.emplace(input.axis_names[axis], dims[axis]);
      }
      continue;
    }
    const bool names_an_axis = std::ranges::any_of(model.inputs, [&](int input) {
      return std::ranges::count(model.tensors[input].axis_names, name) > 0;
    });
    if (name.empty() || !names_an_axis || dims.size() != 1) {
      invalid("--shape {}: the model has no input or open axis named \"{}\"; its inputs are {}",
              argument, name, quoted_names(model, model.inputs));
    }
    given.of_axis[name] = dims[0];
  }
  given.of_axis.erase("");
  return given;
}

std::map<std::string, Shape> input_shapes(const Model& model,
                                          const std::vector<std::string>& arguments) {
  const GivenShapes given = parse_shapes(model, arguments);
  std::map<std::string, Shape> shapes;
  for (const int input : model.inputs) {
    shapes[model.tensors[input].name] = given.applied_to(model.tensors[input]).shape;
  }
  return shapes;
}

}  // namespace assay
