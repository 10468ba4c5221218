// Golden values as C99 source. Users' text appears only in string literals, escaped.
#include <fmt/format.h>

#include <cctype>
#include <cmath>

#include "harness/golden/exports.h"
#include "harness/golden/source_text.h"
#include "harness/recorded/recording.h"
#include "store/atomic_file.h"
#include "store/elements.h"
#include "store/flat_keys.h"
#include "store/names.h"

namespace assay {
namespace {

constexpr size_t kLongestCName = 40;

/// Octal escapes end after three digits, and a question mark could start a trigraph.
std::string c_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?' && c != '*';
    literal += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return literal + "\"";
}

/// Letters and digits with single underscores between: C++ reserves names that have two.
std::string c_words(std::string_view text) {
  std::string words;
  for (const char c : with_underscores(text.substr(0, kLongestCName))) {
    if (c != '_' || (!words.empty() && words.back() != '_')) words += c;
  }
  if (words.ends_with('_')) words.pop_back();
  return words;
}

std::string c_prefix(const std::string& path) {
  const std::string stem = c_words(file_stem(path));
  if (stem.empty()) return "golden";
  return std::isdigit(static_cast<unsigned char>(stem[0])) != 0 ? "golden_" + stem : stem;
}

/// Types that C has no room for are widened, as for NumPy.
DType c_storage(DType dtype) { return is_half(dtype) ? dtype : numpy_type(dtype); }

std::string c_type(DType dtype) {
  if (dtype == DType::f64 || dtype == DType::f32) return dtype == DType::f64 ? "double" : "float";
  const bool has_sign = !is_half(dtype) && is_signed(dtype);
  return fmt::format("{}int{}_t", has_sign ? "" : "u", 8 * byte_width(dtype));
}

std::string c_element(const Tensor& tensor, int64_t at) {
  const DType dtype = tensor.dtype();
  if (is_half(dtype)) return fmt::format("{:#06x}", tensor.as<uint16_t>()[at]);
  if (dtype == DType::u64) return fmt::format("{}u", tensor.as<uint64_t>()[at]);
  if (!is_float(dtype)) {
    return tensor.int_at(at) == INT64_MIN ? "INT64_MIN" : std::to_string(tensor.int_at(at));
  }
  const double value = tensor.at(at);
  if (std::isnan(value)) return "ASSAY_NAN";
  if (std::isinf(value)) return value > 0 ? "ASSAY_INF" : "-ASSAY_INF";
  return fmt::format("{:a}{}", value, dtype == DType::f32 ? "f" : "");
}

std::string upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

class SourceExport final : public GoldenWriter {
 public:
  SourceExport(const std::string& path, const GoldenAbout& about, bool with_tests)
      : file_(path), prefix_(c_prefix(path)), about_(about), with_tests_(with_tests) {
    text_ = fmt::format(
        "/* Golden values, written by `assay golden`. Do not edit.\n"
        "   Each vector of {0}_cases and {0}_layers has inputs, and outputs with a bound on each\n"
        "   side of each element. Run your code on the inputs, and call assay_check. */\n"
        "#ifndef ASSAY_GOLDEN_FILE_{0}\n#define ASSAY_GOLDEN_FILE_{0}\n{1}\n",
        prefix_, kCheckerSource);
    for (const auto& [key, value] :
         {std::pair("command", about.command), std::pair("model_sha256", about.model_sha256),
          std::pair("precision", about.precision), std::pair("rounding", about.rounding)}) {
      text_ +=
          fmt::format("ASSAY_STATIC const char {}_{}[] = {};\n", prefix_, key, c_literal(value));
    }
  }

  void add(const GoldenVector& vector) override {
    stem_ = fmt::format("{}_case{}", prefix_, vector.case_index);
    if (vector.step > 0) stem_ += fmt::format("_step{}", vector.step);
    if (vector.layer) {
      stem_ += fmt::format("_layer{}", layers_in_step_++);
    } else {
      in_step_.clear();
      layers_in_step_ = 0;
    }
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const GoldenInput& input : vector.inputs) {
      for (const NamedTensor& array : arrays_of(input.name, input.value)) {
        inputs.push_back(entry(array, shared_array(array, input.is_constant), "NULL", "NULL"));
      }
    }
    for (const GoldenOutput& output : vector.outputs) add_output(output, outputs);
    const GoldenLayer layer = vector.layer.value_or(GoldenLayer{-1});
    const std::string input_table = table("assay_tensor", stem_ + "_inputs", inputs);
    const std::string output_table = table("assay_tensor", stem_ + "_outputs", outputs);
    (vector.layer ? layers_ : cases_)
        .push_back(fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, {}}}", vector.case_index,
                               vector.step, layer.index, c_literal(layer.name), c_literal(layer.op),
                               inputs.size(), input_table, outputs.size(), output_table));
  }

  void commit() override {
    for (const auto& [kind, rows] : {std::pair("case", &cases_), std::pair("layer", &layers_)}) {
      const std::string name = fmt::format("{}_{}s", prefix_, kind);
      if (rows->empty()) text_ += "\nASSAY_STATIC const assay_vector *const " + name + " = NULL;\n";
      table("assay_vector", name, *rows);
      text_ += fmt::format("#define {}_{}_count ((size_t){})\n", prefix_, kind, rows->size());
    }
    if (with_tests_) {
      text_ += kMatcherSource;
      add_with_prefix(kCaseTestsSource);
      if (!layers_.empty()) add_with_prefix(kLayerTestsSource);
    }
    file_.append(text_ + "\n#endif\n");
    file_.commit();
  }

 private:
  static NamedTensors arrays_of(const std::string& name, const Tensor& value) {
    if (value.dtype() == DType::string) unsupported("'{}': C source cannot hold strings", name);
    NamedTensors arrays = flatten_lists(name, value);
    for (auto& [key, tensor] : arrays) tensor = stored_as(c_storage(tensor.dtype()), tensor);
    return arrays;
  }

  void add_with_prefix(std::string_view source) {
    constexpr std::string_view kMark = "PREFIX";
    for (size_t at = 0; (at = source.find(kMark)) != std::string_view::npos;) {
      text_.append(source.substr(0, at)).append(prefix_);
      source.remove_prefix(at + kMark.size());
    }
    text_ += source;
  }

  /// `stem`_`role`_`name`, with a number if that is taken.
  std::string new_name(const std::string& stem, std::string_view role, std::string_view name) {
    const std::string words = c_words(name);
    const std::string plain = fmt::format("{}_{}{}{}", stem, role, words.empty() ? "" : "_", words);
    std::string identifier = plain;
    while (!identifiers_.insert(identifier).second) {
      identifier = fmt::format("{}_{}", plain, ++repeats_);
    }
    return identifier;
  }

  /// C has no empty arrays, so these two give "NULL" for one.
  std::string array(const std::string& identifier, const std::string& type, const Tensor& tensor) {
    if (tensor.size() == 0) return "NULL";
    const int per_line = byte_width(tensor.dtype()) <= 2 ? 12 : 5;
    text_ += fmt::format("\nASSAY_STATIC const {} {}[{}] = {{", type, identifier, tensor.size());
    for (int64_t at = 0; at < tensor.size(); ++at) {
      text_.append(at % per_line == 0 ? "\n  " : " ").append(c_element(tensor, at)) += ',';
      if (text_.size() > 1 << 20) file_.append(std::exchange(text_, {}));
    }
    text_ += "\n};\n";
    return identifier;
  }

  std::string table(std::string_view type, const std::string& identifier,
                    const std::vector<std::string>& rows) {
    if (rows.empty()) return "NULL";
    text_ += fmt::format("\nASSAY_STATIC const {} {}[{}] = {{\n  {},\n}};\n", type, identifier,
                         rows.size(), fmt::join(rows, ",\n  "));
    return identifier;
  }

  std::string own_array(const std::string& stem, std::string_view role, const NamedTensor& one) {
    return array(new_name(stem, role, one.name), c_type(one.tensor.dtype()), one.tensor);
  }

  std::string shared_array(const NamedTensor& one, bool is_constant) {
    std::string& identifier = (is_constant ? constants_ : in_step_)[one.name];
    if (identifier.empty()) {
      identifier = is_constant ? own_array(prefix_, "constant", one) : own_array(stem_, "in", one);
    }
    return identifier;
  }

  void add_output(const GoldenOutput& output, std::vector<std::string>& rows) {
    const NamedTensors values = arrays_of(output.name, output.value);
    const NamedTensors lows = arrays_of(output.name, output.low);
    const NamedTensors highs = arrays_of(output.name, output.high);
    for (size_t i = 0; i < values.size(); ++i) {
      std::string& truth = in_step_[values[i].name];
      if (truth.empty()) truth = own_array(stem_, "true", values[i]);
      const auto bound = [&](std::string_view side, const NamedTensor& one) {
        return identical(one.tensor, values[i].tensor) ? truth : own_array(stem_, side, one);
      };
      const std::string low = bound("low", lows[i]);
      rows.push_back(entry(values[i], truth, low, bound("high", highs[i])));
    }
  }

  std::string quantization_of(const std::string& name) {
    const auto found = about_.quantization.find(name);
    if (found == about_.quantization.end()) return "NULL";
    std::string& identifier = quantizations_[name];
    if (!identifier.empty()) return identifier;
    const QuantizationParameters& one = found->second;
    const Tensor scales = Tensor::from_doubles(DType::f32, {std::ssize(one.scales)}, one.scales);
    const std::string scale_array = own_array(prefix_, "scales", {name, scales});
    const std::string zero_array =
        own_array(prefix_, "zero_points", {name, Tensor::of_sizes(one.zero_points)});
    identifier = table("assay_quantization", new_name(prefix_, "quantization", name),
                       {fmt::format("{{{}, {}, {}, {}, {}}}", one.scales.size(), scale_array,
                                    zero_array, one.axis, one.block)});
    return identifier;
  }

  std::string entry(const NamedTensor& one, const std::string& values, const std::string& low,
                    const std::string& high) {
    const Tensor& tensor = one.tensor;
    std::string& dims = shapes_[tensor.dims()];
    if (dims.empty()) {
      dims = array(fmt::format("{}_dims{}", prefix_, shapes_.size()), "size_t",
                   Tensor::of_sizes(tensor.dims()));
    }
    return fmt::format("{{{}, ASSAY_{}, {}, {}, {}, {}, {}, {}, {}, {}}}", c_literal(one.name),
                       upper_case(to_string(tensor.dtype())), tensor.rank(), dims, tensor.size(),
                       byte_width(tensor.dtype()), values, low, high, quantization_of(one.name));
  }

  AtomicFile file_;
  std::string text_;  // yet to be written
  std::string prefix_;
  GoldenAbout about_;
  bool with_tests_;

  std::string stem_;  // of the current vector's identifiers
  int layers_in_step_ = 0;
  int repeats_ = 0;
  std::set<std::string> identifiers_;
  // The identifiers of what is written already.
  std::map<std::string, std::string> constants_;
  std::map<std::string, std::string> in_step_;
  std::map<std::string, std::string> quantizations_;
  std::map<Dims, std::string> shapes_;
  std::vector<std::string> cases_;
  std::vector<std::string> layers_;
};

}  // namespace

GoldenWriterPtr golden_source_writer(const std::string& path, const GoldenAbout& about,
                                     bool with_tests) {
  return std::make_unique<SourceExport>(path, about, with_tests);
}

}  // namespace assay
