#include "harness/targets/file_backend.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>

#include "backend/process.h"
#include "backend/refusal.h"
#include "backend/shell.h"
#include "harness/program_files.h"
#include "harness/recorded/recorded_backend.h"
#include "harness/reference_backend.h"
#include "store/atomic_file.h"
#include "store/names.h"

namespace assay {
namespace file_tool {
namespace {

namespace fs = std::filesystem;

/// How tensors are handed over. The field {inputs_raw} has the suffix "_raw".
struct Carrier {
  std::string_view suffix;
  std::string_view ending;  // of the path
};
constexpr std::array<Carrier, 4> kCarriers = {
    {{"", ".npz"}, {"_dir", "/"}, {"_h5", ".h5"}, {"_raw", ""}}};

struct Field {
  std::string name;
  Carrier carrier;

  Field(const std::string& command, std::string_view role) {
    for (const Carrier& one : kCarriers) {
      const std::string spelled = fmt::format("{}{}", role, one.suffix);
      if (command.find("{" + spelled + "}") == std::string::npos) continue;
      require(name.empty(), "the backend file takes {{{}}} or {{{}}}, not both", name, spelled);
      name = spelled;
      carrier = one;
    }
    require(!name.empty() && command.find("{model}") != std::string::npos,
            "the backend file needs three fields, as in 'file:tool {{model}} {{inputs}} "
            "{{outputs}}'");
  }

  bool is_raw() const { return carrier.suffix == "_raw"; }
  std::string path_in(const std::string& folder) const {
    return fmt::format("{}/{}{}", folder, name, carrier.ending);
  }
};

void write_inputs(const Field& field, const std::string& path, const NamedTensors& inputs) {
  if (field.is_raw()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [name, value] = inputs[i];
      if (!value || value.is_list() || value.dtype() == DType::string) {
        unsupported("a raw file holds only a tensor of numbers, which the input \"{}\" is not",
                    name);
      }
      write_file(fmt::format("{}.{}", path, i), value.bytes().view);
    }
    return;
  }
  const auto writer =
      TensorWriter::create(path, path.ends_with(".h5") ? Layout::one_flat : Layout::own);
  for (const auto& [name, value] : inputs) {
    if (value) writer->add({}, name, value);
  }
  writer->commit();
}

/// Moves PREFIX.0, PREFIX.1 and so on into the folder PREFIX, under the names of the outputs.
void name_raw_outputs(const std::string& prefix, const Model& model) {
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const std::string file = fmt::format("{}.{}", prefix, i);
    if (!fs::exists(file)) continue;
    fs::create_directories(prefix);
    const std::string stem = escape_file_stem(model.tensors[model.outputs[i]].name);
    fs::rename(file, fmt::format("{}/{}.raw", prefix, stem));
  }
}

class FileBackend final : public Backend {
 public:
  explicit FileBackend(const BackendOptions& options)
      : options_(options),
        command_(options.spec.substr(kFilePrefix.size())),
        inputs_(command_, "inputs"),
        outputs_(command_, "outputs") {}

  BackendOffer offer() override {
    const std::string precision = options_.precision.empty() ? "fp32" : options_.precision;
    const size_t start = command_.find_first_not_of(' ');
    const std::string tool = file_name(command_.substr(start, command_.find(' ', start) - start));
    return {{"file", tool, "", precision},
            {"onnx", "tflite", "circle", "nnpackage", "graphdef", "caffe", "caffe2"}};
  }

  BackendInfo load(const Program& program) override {
    model_.reset();
    // Each model has paths of its own, since tools cache by path.
    const std::string& folder = folder_.emplace().path();
    fields_ = {{"model", write_program(program, folder + "/model")}, {"work", folder + "/work"}};
    if (program.files.size() > 1) fields_["weights"] = folder + "/model/" + program.files[1].name;
    fs::create_directory(fields_["work"]);
    try {
      model_ = load_program(program, fields_["model"]);
    } catch (const InvalidInput& error) {
      throw BackendRefusal(fmt::format("the tool's model is not valid: {}", error.what()));
    }
    has_run_ = false;
    return offer().info;
  }

  void run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
           const Receiver& receive) override {
    if (!model_) throw BackendRefusal("no model is loaded");
    if (std::exchange(has_run_, true) && !model_->state.empty()) {
      unsupported(
          "a file: tool starts afresh for each run, so it cannot keep this model's state "
          "over several steps; use one step, or an exec: runner");
    }
    Tensors results(outputs.size());
    const std::string path = run_tool(inputs);
    try {
      Tensors values;
      for (const NamedTensor& input : inputs) values.push_back(input.tensor);
      const Workload workload(*model_, {"its inputs", {values}});
      RecordedBackend recorded({.spec = std::string(kRecordedPrefix) + path});
      recorded.bind(workload, workload.model);
      recorded.seek(0, values);
      recorded.run(inputs, outputs, [&](size_t i, Tensor value) { results[i] = std::move(value); });
    } catch (const InvalidInput& error) {
      throw BackendFailure(fmt::format("the tool's outputs cannot be read: {}", error.what()));
    }
    for (size_t i = 0; i < results.size(); ++i) receive(i, std::move(results[i]));
  }

  void reset() override { has_run_ = false; }
  void abort() override {}

 private:
  /// Gives the path of what it wrote.
  std::string run_tool(const NamedTensors& inputs) {
    // An earlier run's outputs must not stand in for those that this one fails to write.
    const std::string folder = folder_->path() + "/run";
    fs::remove_all(folder);
    fs::create_directory(folder);
    write_inputs(inputs_, fields_[inputs_.name] = inputs_.path_in(folder), inputs);
    const std::string& path = fields_[outputs_.name] = outputs_.path_in(folder);
    if (path.ends_with('/')) fs::create_directory(path);

    const ShellResult result =
        run_shell(options_.via + " " + command_, fields_, options_.timeout_seconds);
    const std::string ending = "the tool " + result.ending + result.printed;
    if (result.status < 0 || result.status > 125) throw BackendFailure(ending);
    if (!result.succeeded()) throw BackendRefusal(ending);
    if (outputs_.is_raw()) name_raw_outputs(path, *model_);
    if (!fs::exists(path) || fs::is_empty(path)) {
      throw BackendFailure(
          fmt::format("the tool wrote nothing to {{{}}}{}", outputs_.name, result.printed));
    }
    return path;
  }

  BackendOptions options_;
  std::string command_;
  Field inputs_;
  Field outputs_;
  std::optional<ScratchFolder> folder_;
  std::map<std::string, std::string> fields_;
  std::optional<LoadedModel> model_;
  bool has_run_ = false;
};

}  // namespace
}  // namespace file_tool

std::unique_ptr<Backend> file_backend(const BackendOptions& options) {
  return std::make_unique<file_tool::FileBackend>(options);
}

}  // namespace assay
