// Custom operators whose meaning is C code: see assay_plugin.h.

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>

#include "kernels/blocks.h"
#include "loader/custom/assay_plugin.h"
#include "loader/custom/definitions.h"

namespace assay::custom {
namespace {

static_assert(ASSAY_MAX_RANK == kMaxRank);

/// One node that a plug-in computes.
struct PluginNode {
  AssayOperator code;
  std::string place;
  Attributes attributes;
  std::vector<DType> declared;  // of each operand; unknown for one that is left out
  Types results;
};

/// The arguments of one call, and the memory behind them.
class PluginCall {
 public:
  /// `operands` are those that are not left out.
  PluginCall(const PluginNode& node, const Types& operands) : node_(node) {
    auto operand = operands.begin();
    for (const DType dtype : node.declared) {
      if (dtype == DType::unknown) {
        inputs_.emplace_back();
        continue;
      }
      inputs_.push_back(described(dtype, operand->dims()));
      if (operand->is_constant()) inputs_.back().data = elements_of(operand->value);
      ++operand;
    }
    for (const Attribute& attribute : node.attributes) {
      attributes_.push_back({attribute.name.c_str(), std::ssize(attribute.numbers),
                             attribute.numbers.data(),
                             attribute.texts.empty() ? nullptr : attribute.texts[0].c_str()});
    }
  }

  Types infer(size_t count) {
    outputs_.assign(count, inputs_.empty() ? AssayTensor{} : inputs_[0]);
    for (AssayTensor& output : outputs_) output.data = nullptr;
    const bool lacks_data = std::ranges::any_of(
        inputs_, [](const AssayTensor& x) { return x.type != nullptr && x.data == nullptr; });
    if (node_.code.infer != nullptr) invoke(node_.code.infer, lacks_data);
    Types types;
    for (const AssayTensor& output : outputs_) {
      const DType dtype =
          parse_dtype(output.type == nullptr ? "" : output.type).value_or(DType::unknown);
      require(dtype != DType::unknown && dtype != DType::string && output.rank >= 0 &&
                  output.rank <= kMaxRank &&
                  std::all_of(output.dims, output.dims + output.rank, [](Dim x) { return x >= 0; }),
              "{}: it gives output {} no valid type and sizes", node_.place, types.size());
      types.push_back({dtype, Dims(output.dims, output.dims + output.rank)});
    }
    return types;
  }

  /// The elements of one result and their rounding, as f64.
  std::pair<Tensor, Tensor> compute(size_t which) {
    Tensors values;
    Tensors roundings;
    for (const Type& type : node_.results) {
      values.push_back(Tensor::zeros(DType::f64, type.dims()));
      roundings.push_back(Tensor::allocate(DType::f64, type.dims()));
      std::ranges::fill(roundings.back().as_mutable<double>(), -1);
      outputs_.push_back(described(type.dtype, type.dims()));
      outputs_.back().data = values.back().as_mutable<double>().data();
      outputs_.back().rounding = roundings.back().as_mutable<double>().data();
    }
    invoke(node_.code.compute, false);
    return {values[which], roundings[which]};
  }

 private:
  double* elements_of(const Tensor& value) {
    std::vector<double>& elements = buffers_.emplace_back(value.doubles());
    const auto is_too_long = [](double x) { return std::abs(x) >= 0x1p53; };
    if (is_integer(value.dtype()) && std::ranges::any_of(elements, is_too_long)) {
      unsupported("a plug-in takes integers below 2^53 only");
    }
    elements.reserve(1);  // so that an empty tensor has data too
    return elements.data();
  }

  AssayTensor described(DType dtype, const Dims& dims) {
    AssayTensor tensor{names_.emplace_back(to_string(dtype)).c_str(),
                       static_cast<int32_t>(dims.size())};
    std::ranges::copy(dims, tensor.dims);
    tensor.size = product(dims);
    return tensor;
  }

  void invoke(const char* (*function)(const AssayCall*), bool may_wait) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    const AssayCall call{static_cast<int32_t>(inputs_.size()),     inputs_.data(),
                         static_cast<int32_t>(outputs_.size()),    outputs_.data(),
                         static_cast<int32_t>(attributes_.size()), attributes_.data()};
    const char* message = function(&call);
    if (message == nullptr) return;
    if (*message == '\0' && may_wait) throw NotYetKnown();
    invalid("{}: {}", node_.place, *message == '\0' ? "it asks for data that it has" : message);
  }

  const PluginNode& node_;
  std::vector<AssayTensor> inputs_;
  std::vector<AssayTensor> outputs_;
  std::vector<AssayAttribute> attributes_;
  std::deque<std::vector<double>> buffers_;
  std::deque<std::string> names_;
};

/// One result of a node. Each is an operator of its own, as only a first result has noise.
struct PluginResult {
  static constexpr std::string_view kName = "plugin";
  std::shared_ptr<const PluginNode> node;
  size_t which = 0;

  std::string attributes() const {
    std::string text = fmt::format("{}, output {}", node->code.name, which);
    for (const Attribute& attribute : node->attributes) {
      text += ", " + attribute.name;
      for (const double number : attribute.numbers) text += fmt::format(" {}", number);
      for (const std::string& word : attribute.texts) text += " " + word;
    }
    return text;
  }
  Traits traits() const {
    const bool is_real = is_float(node->results[which].dtype);
    return {.arithmetic = is_real, .step = !is_real};
  }
  Type infer(Operands) const {
    return {compute_type(node->results[which].dtype), node->results[which].shape};
  }
  Tensor eval(const Call& call) const { return converted(computed(call).first, call.out[0].dtype); }

  /// Unless the plug-in says more, that of a library function, on an element that may be a sum of
  /// terms as large as the typical result.
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const {
    double squares = 0;
    for (const double value : y.doubles()) squares += std::isfinite(value) ? value * value : 0;
    const double typical = std::sqrt(squares / static_cast<double>(y.size()));
    const auto sigma = [&](double rounding, double value) {
      return target.store * (rounding >= 0 ? rounding : 2 * (std::abs(value) + typical));
    };
    return map_elements(DType::f64, sigma, computed(call).second, y);
  }

  std::pair<Tensor, Tensor> computed(const Call& call) const {
    Types operands;
    for (const Tensor& operand : call.in) operands.push_back(Type::of(operand));
    return PluginCall(*node, operands).compute(which);
  }
};

Exprs lower_call(PluginNode node, Builder& builder, const Exprs& operands, Promises& promises) {
  std::ranges::fill(promises, Type());
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.is_unreadable && attribute.texts.size() <= 1) continue;
    unsupported("a plug-in cannot be given the attribute \"{}\"", attribute.name);
  }
  Exprs present;
  Types types;
  for (const Expr& operand : operands) {
    node.declared.push_back(operand ? operand.dtype() : DType::unknown);
    if (!operand) continue;
    if (operand.type().is_list() || operand.dtype() == DType::string) {
      unsupported("a plug-in takes only tensors of numbers");
    }
    if (!operand.shape().is_known()) throw NotYetKnown();
    present.push_back(operand);
    types.push_back(operand.type());
  }
  node.results = PluginCall(node, types).infer(promises.size());
  const auto shared = std::make_shared<const PluginNode>(std::move(node));
  Exprs results;
  for (size_t i = 0; i < promises.size(); ++i) {
    const Expr result = builder.emit(PluginResult{shared, i}, present);
    results.push_back(builder.declare(result, shared->results[i].dtype));
  }
  return results;
}

}  // namespace

std::vector<std::pair<std::string, Definition>> definitions_in_plugin(const std::string& path) {
  // A bare name would be looked for among the system's libraries. It stays loaded to the end.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) invalid("cannot load the plug-in: {}", ::dlerror());
  const auto entry = reinterpret_cast<decltype(&assay_plugin)>(::dlsym(library, "assay_plugin"));
  const AssayPlugin* plugin = entry == nullptr ? nullptr : entry();
  if (plugin == nullptr) invalid("it is no plug-in: it has no assay_plugin() that gives one");
  require(plugin->version == ASSAY_PLUGIN_VERSION,
          "it has version {} of the interface, and assay has version {}", plugin->version,
          ASSAY_PLUGIN_VERSION);
  std::vector<std::pair<std::string, Definition>> definitions;
  for (int i = 0; i < plugin->operator_count; ++i) {
    const AssayOperator code = plugin->operators[i];
    if (code.name == nullptr || code.compute == nullptr) {
      invalid("its operator {} lacks a name or a compute function", i);
    }
    definitions.emplace_back(code.name, [code, path](Attributes attributes) -> Rule {
      const PluginNode node{code, "the plug-in " + path, std::move(attributes)};
      return [node](Builder& builder, const Exprs& operands, Promises& promises) {
        return lower_call(node, builder, operands, promises);
      };
    });
  }
  return definitions;
}

}  // namespace assay::custom
