#include "harness/op/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "harness/op/canonical.h"
#include "harness/op/literal.h"
#include "ir/random.h"
#include "loader/onnx/tensor_proto.h"

namespace assay::op {
namespace {

constexpr int64_t kMostResults = 4096;

std::string folded(std::string text) {
  std::erase(text, '_');
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

[[noreturn]] void refuse_operator(const std::string& format, const std::string& op) {
  std::vector<std::string> close;
  for (const std::string& name : operator_names(format)) {
    const bool is_close = folded(name).find(folded(op)) != std::string::npos ||
                          (op.size() > 3 && folded(name).starts_with(folded(op).substr(0, 4)));
    if (is_close && close.size() < 8) close.push_back(name);
  }
  invalid("there is no operator \"{}\" that can be made from words{}{}; `assay op {}` lists them",
          op, close.empty() ? "" : ", but there are ", fmt::join(close, ", "), format);
}

template <class Spec>
const Spec* spec_named(const std::vector<Spec>& specs, const std::string& name) {
  const auto found = std::ranges::find(specs, name, &Spec::name);
  return found == specs.end() ? nullptr : &*found;
}

/// TFLite's word for an element type.
DType dtype_called(const std::string& word) {
  if (word == "BOOL" || word == "STRING") return *parse_dtype(folded(word));
  const std::string bits = word.substr(std::min(word.find_first_of("123468"), word.size()));
  const auto dtype = parse_dtype(folded(word.substr(0, word.starts_with("BF") ? 2 : 1)) + bits);
  if (!dtype) unsupported("results of type {} are not supported", word);
  return *dtype;
}

class Binder {
 public:
  Binder(const OperatorSignature& signature, uint64_t seed)
      : signature_(signature), seed_(seed), specimen_{signature.blank} {
    node_.op = signature.op;
    node_.version = signature.version;
  }

  void take(const std::string& argument) {
    const size_t equals = argument.find('=');
    require(equals != std::string::npos, "\"{}\" is not NAME=VALUE", argument);
    const std::string name = argument.substr(0, equals);
    at_place(name, [&] { take(name, argument.substr(equals + 1)); });
  }

  Specimen finish(int results) {
    for (const AttributeSpec& spec : signature_.attributes) {
      require(!spec.is_required || node_.attributes.contains(spec.name),
              "it needs the attribute {}", spec.name);
    }
    // Those that say their type go first, since a literal beside them takes it.
    for (const bool says_type : {true, false}) {
      for (const OperandSpec& spec : signature_.operands) {
        at_place(spec.name, [&] { make_operands(spec, says_type); });
      }
    }
    for (const OperandSpec& spec : signature_.operands) list_operands(spec);
    while (!node_.inputs.empty() && node_.inputs.back().empty() && !leaves_a_place())
      node_.inputs.pop_back();
    add_results(results > 0 ? results : usual_result_count());
    specimen_.draft.outputs = node_.outputs;
    specimen_.draft.nodes = {node_};
    return std::move(specimen_);
  }

 private:
  struct Given {
    OperandText text;
    Tensor value;
  };

  void take(const std::string& name, const std::string& value) {
    if (const OperandSpec* operand = spec_named(signature_.operands, name)) {
      require(operand->is_repeated || operands_[name].empty(), "it is given twice");
      return operands_[name].push_back({OperandText(value)});
    }
    if (const AttributeSpec* attribute = spec_named(signature_.attributes, name)) {
      // ONNX writes an element type as a number.
      const auto dtype = parse_dtype(value);
      const bool is_code = dtype && attribute->kind == AttributeKind::integer;
      const AttributeValue parsed =
          is_code ? onnx::code_of(*dtype) : parse_attribute(*attribute, value);
      return require(node_.attributes.emplace(name, parsed).second, "it is given twice");
    }
    if (signature_.declares_results && spec_named(signature_.results, name) != nullptr) {
      const OperandText text(value);
      require(text.value == to_string(text.dtype),
              "a result takes an element type, such as i8{{scale=0.5}}");
      return require(declared_.emplace(name, text).second, "it is given twice");
    }
    std::vector<std::string> names;
    for (const OperandSpec& one : signature_.operands) names.push_back(one.name);
    for (const AttributeSpec& one : signature_.attributes) names.push_back(one.name);
    invalid("the operator has nothing of that name; it has {}", fmt::join(names, ", "));
  }

  void make_operands(const OperandSpec& spec, bool says_type) {
    uint64_t count = 0;
    for (auto& [text, value] : operands_[spec.name]) {
      const uint64_t seed = derive_seed(derive_seed(seed_, spec.name), count++);
      const bool is_typed = text.dtype != DType::unknown || text.is_file;
      if (is_typed != says_type) continue;
      const auto like = first_of_group_.find(spec.group);
      const DType usual = spec.dtype == DType::unknown ? DType::f32 : spec.dtype;
      value = text.tensor(like == first_of_group_.end() ? usual : like->second.type.dtype, seed);
      require(!text.quantization || (signature_.declares_results && is_integer(value.dtype())),
              "only integer tensors of TFLite and Circle carry a scale");
      if (spec.group.empty()) continue;
      first_of_group_.try_emplace(
          spec.group, DraftTensor{.type = {value.dtype()}, .quantization = text.quantization});
    }
  }

  void list_operands(const OperandSpec& spec) {
    const std::vector<Given>& given = operands_[spec.name];
    require(!given.empty() || spec.is_optional, "it needs the operand {}", spec.name);
    if (given.empty()) node_.inputs.emplace_back();
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string name = spec.is_repeated ? fmt::format("{}_{}", spec.name, i) : spec.name;
      if (given[i].text.is_constant) specimen_.draft.set_constant(name, given[i].value);
      if (!given[i].text.is_constant) specimen_.set_input(name, given[i].value);
      specimen_.draft.tensors[name].quantization = given[i].text.quantization;
      node_.inputs.push_back(name);
    }
  }

  /// LiteRT's products want three operands, of which the bias may be marked as left out.
  bool leaves_a_place() const {
    return signature_.declares_results && signature_.op == "FULLY_CONNECTED";
  }

  int64_t usual_result_count() {
    const std::vector<OperandSpec>& specs = signature_.results;
    if (!specs.back().is_repeated) {
      return std::max<int64_t>(1, std::ranges::count(specs, false, &OperandSpec::is_optional));
    }
    for (const char* name :
         {"num_outputs", "num_splits", "num_split", "num_partitions", "num", "split"}) {
      const auto found = node_.attributes.find(name);
      if (found == node_.attributes.end()) continue;
      const auto* sizes = std::get_if<Dims>(&found->second);
      return sizes != nullptr ? std::ssize(*sizes) : std::get<int64_t>(found->second);
    }
    require(!operands_["split"].empty(), "say how many results it gives, with --results");
    return operands_["split"][0].value.size();
  }

  void add_results(int64_t count) {
    const std::vector<OperandSpec>& specs = signature_.results;
    const int64_t most = specs.back().is_repeated ? kMostResults : std::ssize(specs);
    require(count > 0 && count <= most, "it gives from 1 to {} results, not {}", most, count);
    for (int64_t i = 0; i < count; ++i) {
      const OperandSpec& spec = specs[std::min<size_t>(i, specs.size() - 1)];
      std::string name = spec.is_repeated ? fmt::format("{}_{}", spec.name, i) : spec.name;
      // A GraphDef names results after their node.
      if (signature_.format == "graphdef") {
        name = i == 0 ? spec.name : fmt::format("{}:{}", node_.outputs[0], i);
      }
      while (specimen_.draft.tensors.contains(name)) name += "_out";
      specimen_.draft.tensors[name] = signature_.declares_results ? declared(spec) : DraftTensor();
      node_.outputs.push_back(name);
    }
  }

  DraftTensor declared(const OperandSpec& result) {
    if (const auto given = declared_.find(result.name); given != declared_.end()) {
      return {.type = {given->second.dtype}, .quantization = given->second.quantization};
    }
    if (const AttributeSpec* attribute = spec_named(signature_.attributes, result.group)) {
      const AttributeValue& word =
          node_.attributes.try_emplace(result.group, attribute->otherwise).first->second;
      return {.type = {dtype_called(std::get<std::string>(word))}};
    }
    const auto like = first_of_group_.find(result.group);
    return like == first_of_group_.end() ? DraftTensor{.type = {result.dtype}} : like->second;
  }

  const OperatorSignature& signature_;
  uint64_t seed_;
  Specimen specimen_;
  DraftNode node_;
  std::map<std::string, std::vector<Given>> operands_;
  std::map<std::string, OperandText> declared_;
  std::map<std::string, DraftTensor> first_of_group_;
};

}  // namespace

std::vector<std::string> operator_names(const std::string& format) {
  std::vector<std::string> names =
      format == kCanonical ? canonical_names() : operators_with_signatures(format);
  require(!names.empty(),
          "an operator is named as in onnx.Relu, tflite.RELU, circle.RELU, graphdef.Relu or "
          "canonical.unary, and "
          "\"{}\" is none of those formats",
          format);
  return names;
}

OperatorSignature find_operator(const std::string& text) {
  const std::string format = text.substr(0, text.find('.'));
  const std::vector<std::string> names = operator_names(format);
  const size_t at = std::min(text.find('@'), text.size());
  const std::string op = text.substr(0, at).substr(format.size() + 1);
  if (std::ranges::count(names, op) == 0) refuse_operator(format, op);
  int64_t version = 0;
  if (at < text.size()) {
    version =
        std::get<int64_t>(at_place(text, [&] { return parse_attribute({}, text.substr(at + 1)); }));
    require(version > 0 && version < 1000 && format != kCanonical, "{}: there is no such version",
            text);
  }
  if (format == kCanonical) return canonical_signature(op);
  return at_place(text, [&] { return signature_of(format, op, static_cast<int>(version)); });
}

Specimen bind_arguments(const OperatorSignature& signature,
                        const std::vector<std::string>& arguments, int results, uint64_t seed) {
  Binder binder(signature, seed);
  for (const std::string& argument : arguments) binder.take(argument);
  return binder.finish(results);
}

}  // namespace assay::op
