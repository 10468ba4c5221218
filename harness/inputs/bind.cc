#include "harness/inputs/bind.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "store/names.h"

namespace assay {
namespace {

Tensor from_raw(const Tensor& bytes, const Type& type) {
  require(type.dtype != DType::unknown && type.dtype != DType::string && !type.is_list() &&
              type.shape.has_rank() && std::ranges::count(type.dims(), kUnknown) <= 1,
          "a raw file cannot say its shape, and the model says only {}", type);
  Dims dims = type.dims();
  if (const auto open = std::ranges::find(dims, kUnknown); open != dims.end()) {
    *open = 1;
    *open = bytes.size() / std::max<Dim>(multiply_dims(product(dims), byte_width(type.dtype)), 1);
  }
  return Tensor::over(type.dtype, dims, bytes.bytes());
}

/// NumPy's files hold the types that it lacks either widened or as bare bits. ONE's hold a bool as
/// a byte.
Tensor in_declared_type(const Tensor& tensor, DType declared) {
  if (tensor.is_list() || declared == DType::unknown) return tensor;
  const bool is_bool_as_byte = declared == DType::boolean && tensor.dtype() == DType::u8;
  if (numpy_type(declared) == declared && !is_bool_as_byte) return tensor;
  if (tensor.dtype() == numpy_type(declared) || is_bool_as_byte) {
    Tensor narrow = converted(tensor, declared);
    const auto survives = [](const RealBlocks& blocks) {
      return std::ranges::equal(blocks.in[0], blocks.in[1], [](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b));
      });
    };
    require(all_blocks(std::array{tensor, narrow}, tensor.dims(), survives),
            "it is {}, with values that {} cannot hold", tensor, declared);
    return narrow;
  }
  if (tensor.dtype() != (byte_width(declared) == 2 ? DType::u16 : DType::u8)) return tensor;
  return is_float(declared) ? Tensor::over(declared, tensor.dims(), tensor.bytes())
                            : converted(tensor, declared);
}

/// A file may hold an optional as its content alone or as a plain list, and need not know the type
/// of an empty list.
Tensor in_declared_form(Tensor tensor, const Type& declared) {
  if (declared.form == Form::tensor) return tensor;
  if (tensor.is_list() && tensor.items().empty()) {
    return Tensor::list(declared.dtype, {}, declared.form);
  }
  if (declared.form == Form::list) return tensor;
  const bool holds_list = declared.form == Form::optional_list;
  if (tensor.is_list() && tensor.items().size() == 1 && tensor.items()[0].is_list() == holds_list) {
    tensor = Tensor(tensor.items()[0]);
  }
  if (tensor.is_list() != holds_list) return tensor;
  if (holds_list && tensor.items().empty()) tensor = Tensor::list(declared.dtype, {});
  return Tensor::list(tensor.dtype(), {tensor}, declared.form);
}

Tensor bind_one(const Tensor& given, bool is_raw, const Type& declared) {
  Tensor tensor = in_declared_terms(given, is_raw, declared);
  require(declared.dtype == DType::unknown ||
              (tensor.dtype() == declared.dtype && tensor.form() == declared.form),
          "wrong type: it is {}, but the model takes {}", tensor, declared);
  for (const Tensor& item : declared.form == Form::list ? tensor.items() : Tensors{tensor}) {
    require(may_equal(Type::of(item).shape, declared.shape),
            "wrong shape: it is {}, but the model takes {}", item, declared);
  }
  return tensor;
}

/// Names that a tool made up for want of real ones: arr_0, 1.
bool is_placeholder(const std::string& name) {
  return name.empty() || number_after("arr_", name) || number_after("", name);
}

}  // namespace

Tensor in_declared_terms(const Tensor& given, bool is_raw, const Type& declared) {
  return in_declared_form(
      is_raw ? from_raw(given, declared) : in_declared_type(given, declared.dtype), declared);
}

std::string quoted_names(const Model& model, const std::vector<int>& tensors) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t i = 0; i < std::min(tensors.size(), kMostListed); ++i) {
    text += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", model.tensors[tensors[i]].name);
  }
  if (tensors.size() > kMostListed) text += ", ...";
  return tensors.empty() ? "none" : text;
}

Tensors bind_inputs(const LoadedModel& model, const NamedTensors& given, const InputCase& file) {
  const auto position_of = [&](const NamedTensor& one) {
    int tensor = model.find_tensor(one.name);
    if (tensor == kNone) tensor = model.find_tensor("/" + one.name);  // HDF5 drops that slash
    return std::ranges::find(model.inputs, tensor) - model.inputs.begin();
  };
  const auto is_nameless = [&](const NamedTensor& one) {
    return position_of(one) == std::ssize(model.inputs) &&
           (is_placeholder(one.name) || std::ranges::count(file.unnamed, one.name) > 0);
  };
  const bool by_position =
      given.size() == model.inputs.size() && std::ranges::all_of(given, is_nameless);

  Tensors bound(model.inputs.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const size_t position = by_position ? i : position_of(given[i]);
    if (position == bound.size()) {
      if (model.cut_away.contains(given[i].name)) continue;
      invalid("the model has no input named \"{}\"; it has {}{}", given[i].name,
              quoted_names(model, model.inputs),
              file.unnamed.size() > 1 ? ". A folder of npy or raw files is one case" : "");
    }
    const SourceTensor& input = model.tensors[model.inputs[position]];
    bound[position] = at_place("input \"" + input.name + "\"", [&] {
      return bind_one(given[i].tensor, std::ranges::count(file.raw, given[i].name) > 0,
                      input.declared);
    });
  }
  for (size_t i = 0; i < bound.size(); ++i) {
    const SourceTensor& input = model.tensors[model.inputs[i]];
    if (input.declared.form == Form::optional_tensor ||
        input.declared.form == Form::optional_list) {
      if (!bound[i]) bound[i] = Tensor::list(input.declared.dtype, {}, input.declared.form);
    }
    require(static_cast<bool>(bound[i]), "the input \"{}\" ({}) is missing", input.name,
            input.declared);
  }
  return bound;
}

std::vector<std::pair<std::string, Type>> fed_tensors(const std::vector<InputCase>& cases) {
  std::vector<std::pair<std::string, Type>> fed;
  for (const InputCase& one : cases) {
    for (const NamedTensors& step : one.steps) {
      for (const auto& [name, tensor] : step) {
        if (std::ranges::count(one.raw, name) > 0) continue;
        const Type type = Type::of(tensor).without_value();
        const auto known = std::ranges::find(fed, name, &std::pair<std::string, Type>::first);
        if (known == fed.end()) {
          fed.emplace_back(name, type);
        } else {
          known->second.shape = either(known->second.shape, type.shape);
        }
      }
    }
  }
  return fed;
}

}  // namespace assay
