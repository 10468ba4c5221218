#include "harness/op/literal.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "harness/inputs/fill.h"
#include "store/names.h"
#include "store/tensor_file.h"

namespace assay::op {
namespace {

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// A word, or lists of words nested to one depth.
class Nest {
 public:
  explicit Nest(std::string_view text) : rest_(text) {
    read(0);
    skip_spaces(rest_);
    require(rest_.empty(), "cannot read \"{}\" after the value", rest_);
  }

  Dims dims;
  std::vector<std::string> words;

 private:
  void read(size_t depth) {
    require(depth <= kMaxRank, "lists are nested deeper than {}", kMaxRank);
    skip_spaces(rest_);
    if (!take(rest_, "[")) {
      require(depth == dims.size(), "its lists are not all nested alike");
      return words.push_back(word());
    }
    require(words.empty() || depth < dims.size(), "its lists are not all nested alike");
    if (depth == dims.size()) dims.push_back(kUnknown);
    Dim count = 0;
    for (skip_spaces(rest_); !take(rest_, "]"); skip_spaces(rest_), ++count) {
      require(count == 0 || take(rest_, ","), "a list lacks a comma or its \"]\"");
      read(depth + 1);
    }
    require(may_equal(dims[depth], count), "one of its lists has {} items, and another {}",
            dims[depth], count);
    dims[depth] = count;
  }

  std::string word() {
    const bool is_quoted = take(rest_, "\"");
    const size_t end = rest_.find_first_of(is_quoted ? "\"" : ",[] ");
    require(!is_quoted || end != std::string::npos, "a string lacks its closing quote");
    std::string text(rest_.substr(0, end));
    require(is_quoted || !text.empty(), "a value is missing");
    rest_.remove_prefix(text.size() + (is_quoted ? 1 : 0));
    return text;
  }

  std::string_view rest_;
};

double real_from(const std::string& word) {
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  require(!word.empty() && *end == 0, "\"{}\" is not a number", word);
  return value;
}

int64_t integer_from(const std::string& word, DType dtype = DType::i64) {
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  const auto parsed = [&]<class T>(T value) {
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    const auto wide = static_cast<double>(value);
    require(error == std::errc() && *end == 0 && wide >= lowest(dtype) && wide <= highest(dtype),
            "\"{}\" is not a value of {}", word, dtype);
    return static_cast<int64_t>(value);
  };
  return dtype == DType::u64 ? parsed(uint64_t{0}) : parsed(int64_t{0});
}

Tensor tensor_of(const std::vector<std::string>& words, const Dims& dims, DType dtype) {
  if (dtype == DType::string) return Tensor::from_strings(dims, words);
  std::vector<double> reals;
  Dims integers;
  for (const std::string& word : words) {
    if (is_float(dtype)) reals.push_back(real_from(word));
    if (!is_float(dtype)) integers.push_back(integer_from(word, dtype));
  }
  return is_float(dtype) ? Tensor::from_doubles(dtype, dims, reals)
                         : Tensor::from_ints(dtype, dims, integers);
}

/// Its brackets may be left out.
Tensor list_of(const std::string& text, DType dtype) {
  const Nest nest(text.starts_with('[') ? text : "[" + text + "]");
  require(nest.dims.size() == 1, "it takes one list, not nested ones");
  return tensor_of(nest.words, nest.dims, dtype);
}

Tensor repeated(const Tensor& element, const Dims& dims) {
  Tensor tensor = Tensor::allocate(element.dtype(), dims);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    std::copy_n(element.data(), element.byte_size(),
                tensor.mutable_data() + i * element.byte_size());
  }
  return tensor;
}

Tensor generated(std::string_view how, DType dtype, const Dims& dims, uint64_t seed) {
  using Kind = Fill::Kind;
  if (how == "zeros" || how == "ones") {
    return repeated(tensor_of({how == "ones" ? "1" : "0"}, {}, dtype), dims);
  }
  if (how == "iota") {
    require(dtype != DType::string, "iota gives numbers, not strings");
    return filled(dtype, {product(dims)}, {Kind::counting}, 0, 0).reshaped(dims);
  }
  Fill fill{Kind::bell, 0, 1};
  if (!is_float(dtype)) fill = {Kind::uniform, 0, 9};
  if (!is_float(dtype) && bit_width(dtype) <= 8)
    fill = {Kind::uniform, lowest(dtype), highest(dtype)};
  if (take(how, "uniform(") && how.ends_with(')')) {
    const Tensor ends = list_of(std::string(how.substr(0, how.size() - 1)), DType::f64);
    require(ends.size() == 2 && ends.at(0) <= ends.at(1) && ends.at(0) >= lowest(dtype) &&
                ends.at(1) <= highest(dtype),
            "uniform takes a low and a high end that {} can hold", dtype);
    fill = {Kind::uniform, ends.at(0), ends.at(1)};
  } else {
    require(how.empty() || how == "random",
            "there is no generator \"{}\"; there are random, uniform(LOW,HIGH), iota, zeros, ones",
            how);
  }
  return filled(dtype, dims, fill, 0, seed);
}

/// "PATH", or "PATH:NAME" for one of several tensors.
Tensor from_file(const std::string& text) {
  const size_t colon = text.find(':', text.find('.'));
  const std::string path = text.substr(0, colon);
  const StoredTensors stored = list_tensor_file(path);
  std::vector<std::string> names;
  for (const StoredTensor& one : stored) {
    const bool is_it =
        colon == std::string::npos ? stored.size() == 1 : one.name == text.substr(colon + 1);
    if (is_it) return one.load().tensor;
    names.push_back(one.name);
  }
  invalid("{} holds \"{}\": name one, as in {}:NAME", path, fmt::join(names, "\", \""), path);
}

bool names_a_file(std::string_view text) {
  const std::string extension =
      file_extension(std::string(text.substr(0, text.find(':', text.find('.')))));
  const std::string_view known[] = {".npy", ".npz", ".pb", ".h5", ".hdf5"};
  return text.starts_with("file:") || std::ranges::count(known, extension) > 0;
}

QuantizationParameters quantization_from(std::string_view text) {
  QuantizationParameters found;
  while (!text.empty()) {
    const size_t equals = text.find('=');
    const std::string_view key = text.substr(0, equals);
    require(equals != std::string::npos && (key == "scale" || key == "zero_point" || key == "axis"),
            "quantization is written as {{scale=0.5,zero_point=3,axis=0}}, not with \"{}\"", key);
    text.remove_prefix(equals + 1);
    const std::string value(
        text.substr(0, text.find(',', text.starts_with('[') ? text.find(']') : 0)));
    if (key == "scale") found.scales = list_of(value, DType::f32).doubles();
    if (key == "zero_point") found.zero_points = list_of(value, DType::i32).ints();
    if (key == "axis") found.axis = static_cast<int>(integer_from(value, DType::i32));
    text.remove_prefix(std::min(value.size() + 1, text.size()));
    skip_spaces(text);
  }
  require(!found.scales.empty(), "its quantization has no scale");
  if (found.zero_points.size() <= 1) {
    found.zero_points.assign(found.scales.size(),
                             found.zero_points.empty() ? 0 : found.zero_points[0]);
  }
  return found;
}

/// "iota:f32[2,3]", "f32[2,3]:7", "i32:[1,2]" or "i8", taken apart.
struct Typed {
  std::string_view generator;
  DType dtype = DType::unknown;
  std::string_view sizes;
  std::string_view literal;
};

Typed take_apart(std::string_view text) {
  const auto type_at = [](std::string_view rest) {
    return parse_dtype(rest.substr(0, rest.find_first_of("[:"))).value_or(DType::unknown);
  };
  Typed parts{.literal = text};
  const size_t colon = text.find(':');
  if (type_at(text) == DType::unknown) {
    if (colon == std::string::npos || text.starts_with('[') || text.starts_with('"')) return parts;
    parts.generator = text.substr(0, colon);
    text.remove_prefix(colon + 1);
    require(type_at(text) != DType::unknown, "\"{}\" is not a type such as f32[2,3]", text);
  }
  parts.dtype = type_at(text);
  text.remove_prefix(std::min(text.find_first_of("[:"), text.size()));
  parts.sizes = text.substr(0, text.find(':'));
  parts.literal = text.substr(std::min(parts.sizes.size() + 1, text.size()));
  return parts;
}

}  // namespace

OperandText::OperandText(std::string_view text) : is_constant(take(text, "const:")) {
  if (const size_t brace = text.rfind('{'); text.ends_with('}') && brace != std::string::npos) {
    quantization = quantization_from(text.substr(brace + 1, text.size() - brace - 2));
    text = text.substr(0, brace);
  }
  value = text;
  is_file = names_a_file(text);
  if (!is_file) dtype = take_apart(text).dtype;
}

Tensor OperandText::tensor(DType usual, uint64_t seed) const {
  if (is_file) return from_file(value.substr(value.starts_with("file:") ? 5 : 0));
  const Typed parts = take_apart(value);
  const DType type = dtype == DType::unknown ? usual : dtype;
  Dims dims;
  if (!parts.sizes.empty()) dims = list_of(std::string(parts.sizes), DType::i64).ints();
  require(std::ranges::all_of(dims, [](Dim size) { return size >= 0; }),
          "a size cannot be negative");
  if (parts.literal.empty()) {
    require(!parts.sizes.empty(), "it needs a value, or a type with sizes such as f32[2,3]");
    return generated(parts.generator, type, dims, seed);
  }
  require(parts.generator.empty(), "it has both a generator and a value");
  const Nest nest(parts.literal);
  Tensor given = tensor_of(nest.words, nest.dims, type);
  if (parts.sizes.empty()) return given;
  if (nest.dims.empty()) return repeated(given, dims);
  require(given.size() == product(dims), "{}{} takes {} values, not {}", type, dims_text(dims),
          product(dims), given.size());
  return given.reshaped(dims);
}

AttributeValue parse_attribute(const AttributeSpec& spec, const std::string& text) {
  switch (spec.kind) {
    case AttributeKind::integer:
      return integer_from(text);
    case AttributeKind::real:
      return real_from(text);
    case AttributeKind::text:
      require(spec.words.empty() || std::ranges::count(spec.words, text) > 0,
              "it cannot be \"{}\"; it takes {}", text, fmt::join(spec.words, ", "));
      return text;
    case AttributeKind::integers:
      return list_of(text, DType::i64).ints();
    case AttributeKind::reals:
      return list_of(text, DType::f64).doubles();
    case AttributeKind::texts:
      return Nest(text.starts_with('[') ? text : "[" + text + "]").words;
    case AttributeKind::tensor:
      return OperandText(text).tensor(DType::f32, 0);
    case AttributeKind::other:
      break;
  }
  unsupported("a graph or a type cannot be written here: cut the node out of a model with --from");
}

}  // namespace assay::op
