#include "harness/reduce/case_files.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <filesystem>

#include "harness/explain/numbers.h"
#include "harness/json.h"
#include "harness/reduce/script.h"
#include "loader/signature.h"
#include "store/atomic_file.h"
#include "store/names.h"

namespace assay::reducing {
namespace {

using diagnosis::element_text;

constexpr int64_t kMostValuesShown = 32;

/// Markdown's indented block, inside which users' text stays text.
std::string code_block(const std::string& text) {
  std::string block = "\n";
  for (const std::string& line : split_at(printable(text, true), '\n')) {
    if (!line.empty()) block += "    " + line + "\n";
  }
  return block + "\n";
}

std::string values_text(const Tensor& value) {
  const Tensor tensor = flattened(value);
  std::string text = to_string(value) + " =";
  for (int64_t i = 0; i < std::min(tensor.size(), kMostValuesShown); ++i)
    text += " " + element_text(tensor, i);
  return text + (tensor.size() > kMostValuesShown ? " ...\n" : "\n");
}

std::string quantization_text(const QuantizationParameters& given) {
  const auto shown = std::min<int64_t>(std::ssize(given.scales), kMostValuesShown);
  return fmt::format("scale {:.9g}, zero point {}{}\n",
                     fmt::join(given.scales.begin(), given.scales.begin() + shown, " "),
                     fmt::join(given.zero_points.begin(), given.zero_points.begin() + shown, " "),
                     given.scales.size() > 1 ? fmt::format(", along axis {}", given.axis) : "");
}

std::string attribute_text(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& one) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "(in the file)";
        } else if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
          return fmt::format("[{}]", fmt::join(one, ","));
        } else if constexpr (std::is_same_v<T, double>) {
          return diagnosis::number_text(one);
        } else {
          return fmt::format("{}", one);
        }
      },
      value);
}

std::string nodes_text(const Draft& draft) {
  std::string text;
  for (const DraftNode& node : draft.nodes) {
    text += fmt::format("{} = {}({})", fmt::join(node.outputs, ", "), node.op,
                        fmt::join(node.inputs, ", "));
    for (const auto& [name, value] : node.attributes)
      text += fmt::format(" {}={}", name, attribute_text(value));
    text += '\n';
  }
  for (const auto& [name, tensor] : draft.tensors) {
    if (tensor.quantization)
      text += fmt::format("{}: {}", name, quantization_text(tensor.quantization));
  }
  return text;
}

std::string fault_text(const Symptom& symptom) {
  if (symptom.verdict == Verdict::failed) return symptom.message + "\n";
  std::string text;
  for (const auto& [name, truth, got, score] : symptom.outputs) {
    if (!score.mismatch.empty()) text += fmt::format("{}: {}\n", name, score.mismatch);
    if (score.wrong.empty()) continue;
    const Tensor flat = flattened(truth);
    text += fmt::format("{}{}: got {}, true {}", name, diagnosis::index_text(flat, score.worst_at),
                        element_text(flattened(got), score.worst_at),
                        element_text(flat, score.worst_at));
    if (is_float(flat.dtype()) && score.envelope > 0)
      text += fmt::format(", rounding explains {:.2g}", score.envelope);
    text += fmt::format("; {} of {} wrong\n", with_commas(std::ssize(score.wrong)),
                        count_of(flat.size(), "element"));
  }
  return text.empty() ? "a node is wrong, but within what the outputs' rounding can hide\n" : text;
}

class CaseWriter {
 public:
  CaseWriter(const ReduceOptions& options, const Original& original, const Search& search)
      : options_(options),
        original_(original),
        search_(search),
        best_(search.best()),
        symptom_(search.symptom()) {}

  Report write() {
    forget_earlier_case();
    save_specimen(best_, add(model_name()), add("inputs.npz"));
    write_tensors("expected.npz", expected_);
    NamedTensors observed;
    for (const OutputResult& one : symptom_.outputs) {
      if (one.got) observed.push_back({one.name, one.got});
    }
    write_tensors("observed.npz", observed);
    if (symptom_.rewritten.size() > 0)
      write_file(add("other." + best_.draft.extension()), symptom_.rewritten.view);
    if (!script_.empty()) write_file(add("repro.py"), script_);
    write_file(add("versions.json"), dump(versions()));
    write_file(add("report.md"), markdown());
    return {0, summary(), json()};
  }

 private:
  std::string model_name() const { return "model." + best_.draft.extension(); }
  std::string path_of(const std::string& name) const {
    return (std::filesystem::path(options_.out) / name).string();
  }
  std::string add(const std::string& name) { return path_of(files_.emplace_back(name)); }

  /// What this case does not replace would seem to belong to it.
  void forget_earlier_case() const {
    if (!std::filesystem::exists(path_of("versions.json"))) return;
    for (const std::string& name : {std::string("expected.npz"), std::string("observed.npz"),
                                    std::string("repro.py"), "other." + best_.draft.extension()}) {
      std::filesystem::remove(path_of(name));
    }
  }

  /// None if the reference cannot compute the model that a backend fails on.
  NamedTensors expected_outputs() const {
    NamedTensors expected;
    for (const OutputResult& one : symptom_.outputs) expected.push_back({one.name, one.truth});
    if (!expected.empty()) return expected;
    try {
      const Workload workload = workload_of(best_, "");
      const Model& model = workload.model;
      const Tensors values = true_values(model, workload.case_at(0).steps[0], model.outputs);
      for (size_t i = 0; i < values.size(); ++i)
        expected.push_back({model.tensors[model.outputs[i]].name, values[i]});
    } catch (const Error&) {
      expected.clear();
    }
    return expected;
  }

  void write_tensors(const std::string& name, const NamedTensors& tensors) {
    if (tensors.empty()) return;
    const auto writer = TensorWriter::create(add(name));
    for (const NamedTensor& one : tensors) writer->add({}, one.name, one.tensor);
    writer->commit();
  }

  std::string judge_text() const {
    if (!options_.check.empty()) return "under `" + options_.check + "`";
    const BackendInfo& info = symptom_.backend;
    const std::string backend = info.name.empty() ? options_.backend.spec : to_string(info);
    if (options_.tool.empty()) return backend.empty() ? "on its runtime" : "on " + backend;
    return "after `" + options_.tool + "`" +
           (options_.backend.spec.empty() ? "" : " on " + backend);
  }

  Json versions() const {
    utsname machine{};
    ::uname(&machine);
    Json all{{"assay", ASSAY_VERSION},
             {"machine", fmt::format("{} {}", machine.sysname, machine.machine)}};
    const BackendInfo& info = symptom_.backend;
    for (const auto& [key, value] : {std::pair{"backend", info.name},
                                     {"version", info.version},
                                     {"device", info.device},
                                     {"precision", info.precision},
                                     {"options", options_.backend.spec},
                                     {"via", options_.backend.via},
                                     {"tool", options_.tool},
                                     {"check", options_.check}}) {
      if (!value.empty()) all[key] = value;
    }
    for (const auto& [domain, version] : best_.draft.opsets)
      all["opset" + (domain.empty() ? "" : " " + domain)] = std::to_string(version);
    return all;
  }

  std::string ops_text() const {
    constexpr size_t kMostNamed = 4;
    std::vector<std::string> ops;
    for (const DraftNode& node : best_.draft.nodes) ops.push_back(node.op);
    if (ops.size() > kMostNamed) ops.erase(ops.begin() + 2, ops.end() - 2), ops[1] = "...";
    return fmt::format("{}", fmt::join(ops, ", "));
  }

  std::string markdown() const {
    const bool is_wrong = symptom_.verdict == Verdict::wrong;
    std::string title = ops_text();
    std::erase_if(title, [](unsigned char c) {
      return std::isalnum(c) == 0 && std::string_view("_., :").find(c) == std::string::npos;
    });
    std::string text = fmt::format("# {} from {}\n", is_wrong ? "Wrong result" : "Failure", title);
    text += code_block(fmt::format("{} {}\n{}", model_name(), judge_text(), fault_text(symptom_)));
    text += "## Model\n" + code_block(nodes_text(best_.draft));
    std::string values;
    for (const auto& [name, value] : best_.named_inputs())
      values += fmt::format("input {}: {}", name, values_text(value));
    for (const auto& [name, tensor] : best_.draft.tensors) {
      if (tensor.constant)
        values += fmt::format("constant {}: {}", name, values_text(tensor.constant));
    }
    for (const auto& [name, value] : expected_)
      values += fmt::format("expected {}: {}", name, values_text(value));
    for (const OutputResult& one : symptom_.outputs) {
      if (one.got) values += fmt::format("observed {}: {}", one.name, values_text(one.got));
    }
    text += "## Values\n" + code_block(values);
    if (!expected_.empty()) {
      text +=
          "The expected values are computed in float64, and rounded once for each operator.\n\n";
    }
    text +=
        "## To reproduce\n" + code_block(script_.empty() ? verify_command("") : "python3 repro.py");
    std::string lines;
    const Json all = versions();
    for (const auto& [key, value] : all.items())
      lines += fmt::format("{}: {}\n", key, value.get<std::string>());
    lines += fmt::format("reduced from: {}, {}\n", file_name(original_.path),
                         count_of(original_.nodes, "node"));
    text += "## Versions\n" + code_block(lines);
    text.pop_back();
    return text;
  }

  std::string verify_command(const std::string& folder) const {
    const auto path = [&](const std::string& name) {
      return shell_word((std::filesystem::path(folder) / name).string());
    };
    std::string command =
        fmt::format("assay verify {} --inputs {}", path(model_name()), path("inputs.npz"));
    if (symptom_.rewritten.size() > 0)
      command += " --against " + path("other." + best_.draft.extension());
    if (!options_.backend.spec.empty())
      command += " --backend " + shell_word(options_.backend.spec);
    return command;
  }

  std::string summary() const {
    std::string text =
        fmt::format("{}  {}: from {} to {} ({}), {}\n", bold("REDUCED"), printable(original_.path),
                    count_of(original_.nodes, "node"), best_.draft.nodes.size(),
                    printable(ops_text()), count_of(search_.attempts(), "attempt"));
    text += fmt::format("\n  {} is still {} {}\n", printable(path_of(model_name())),
                        symptom_.verdict == Verdict::wrong ? "wrong" : "failing",
                        printable(judge_text()));
    text += code_block(fault_text(symptom_)).substr(1);
    if (search_.is_out_of_time()) text += "  note: --time ran out, so it may shrink further\n\n";
    return text + fmt::format("  report: {}\n  next: {}\n", printable(path_of("report.md")),
                              script_.empty() ? verify_command(options_.out)
                                              : "python3 " + shell_word(path_of("repro.py")));
  }

  std::string json() const {
    Json report{{"verdict", to_string(symptom_.verdict)},
                {"model", path_of(model_name())},
                {"inputs", path_of("inputs.npz")},
                {"files", files_},
                {"nodes_before", original_.nodes},
                {"nodes", best_.draft.nodes.size()},
                {"ops", Json::array()},
                {"outputs", Json::array()},
                {"attempts", search_.attempts()},
                {"complete", !search_.is_out_of_time()},
                {"versions", versions()}};
    for (const DraftNode& node : best_.draft.nodes) report["ops"].push_back(node.op);
    for (const auto& [name, truth, got, score] : symptom_.outputs) {
      Json& entry = report["outputs"].emplace_back(tensor_json(name, Type::of(truth)));
      entry["verdict"] = to_string(score.agrees() ? Verdict::agrees : Verdict::wrong);
      entry["score"] = number_json(score.mismatch.empty() ? score.worst : HUGE_VAL);
      entry["max_abs_error"] = score.max_abs_error;
    }
    if (symptom_.verdict == Verdict::failed) report["error"] = symptom_.message;
    return dump(report);
  }

  const ReduceOptions& options_;
  const Original& original_;
  const Search& search_;
  const Specimen& best_;
  const Symptom& symptom_;
  NamedTensors expected_ = expected_outputs();
  std::string script_ = stand_alone_script(options_, best_.draft, symptom_);
  std::vector<std::string> files_;
};

}  // namespace

Report write_case(const ReduceOptions& options, const Original& original, const Search& search) {
  return CaseWriter(options, original, search).write();
}

}  // namespace assay::reducing
