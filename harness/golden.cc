#include "harness/golden.h"

#include <filesystem>
#include <set>

#include "compare/bounds.h"
#include "harness/golden/exports.h"
#include "harness/golden/stored_model.h"
#include "harness/golden/vectors.h"
#include "harness/json.h"
#include "harness/verify/reference_runs.h"
#include "store/names.h"

namespace assay {
namespace {

std::string golden_format(const GoldenOptions& options) {
  require(!options.out.empty(), "-o must say where to write");
  std::error_code ignored;
  require(!std::filesystem::equivalent(options.out, options.workload.model, ignored),
          "{}: -o names the file that is read", options.out);
  if (!options.format.empty()) return options.format;
  if (options.out.ends_with('/') || is_folder(options.out)) return "raw";
  const std::map<std::string, std::string> formats{
      {".h5", "h5"}, {".hdf5", "h5"},  {".npz", "npz"},   {".h", "c"},
      {".hpp", "c"}, {".cc", "gtest"}, {".cpp", "gtest"}, {".cxx", "gtest"}};
  const auto found = formats.find(file_extension(options.out));
  require(found != formats.end(),
          "{}: the extension picks the format: use .h5, .npz, .h or .cc, end a folder of raw files "
          "with /, or give --format",
          options.out);
  return found->second;
}

bool holds_layers(const std::string& format) { return format != "onnx" && format != "nnpackage"; }

/// Only what decides the values, so that the place and the format of the file change no byte.
std::string golden_command(const GoldenOptions& options) {
  std::string command = "assay golden " + shell_word(options.workload.model);
  command += workload_arguments(options.workload);
  if (!options.precision.empty()) command += " --precision " + options.precision;
  if (options.layers) command += " --layers";
  if (options.direct_convolution) command += " --direct-conv";
  return options.without_model ? command + " --no-model" : command;
}

GoldenAbout about_golden(const GoldenOptions& options, const LoadedModel& model) {
  GoldenAbout about;
  store_model(options.workload, model, about);
  if (options.without_model) about.files.clear();
  about.precision = options.precision.empty() ? "fp32" : options.precision;
  about.is_rounding_demanded = !options.workload.rounding.empty();
  about.rounding = about.is_rounding_demanded ? options.workload.rounding : "reference";
  about.command = golden_command(options);
  about.written_by = "assay " ASSAY_VERSION;
  const auto add = [&](const SourceTensor& tensor) {
    if (tensor.quantization) about.quantization[tensor.name] = tensor.quantization;
  };
  for (const int tensor : model.inputs) add(model.tensors[tensor]);
  for (const int tensor : model.outputs) add(model.tensors[tensor]);
  if (options.layers) std::ranges::for_each(model.tensors, add);
  return about;
}

void require_no_draws(const Model& model) {
  const std::vector<bool> needed = needed_nodes(model);
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    if (!needed[i] || !model.nodes[i].is_random) continue;
    unsupported("{}: node {} is random, so it has no true values; give its result with --inputs",
                model.path, to_string(model.nodes[i]));
  }
}

/// Writes vectors as they come, and counts them for the report.
class GoldenJob {
 public:
  GoldenJob(const GoldenOptions& options, const std::string& format, const GoldenAbout& about,
            const Program& program)
      : out_(options.out), format_(format), writer_(at_place(out_, [&] {
          if (format == "h5") return golden_hdf5_writer(out_, about);
          if (format == "npz") return golden_npz_writer(out_, about);
          if (format == "raw") return golden_raw_writer(out_, about);
          if (format == "onnx") return golden_test_data_writer(out_, program);
          if (format == "nnpackage") return golden_package_writer(out_, program);
          require(format == "c" || format == "gtest", "there is no format '{}'", format);
          return golden_source_writer(out_, about, format == "gtest");
        })) {}

  void add(const GoldenVector& vector) {
    at_place(out_, [&] { writer_->add(vector); });
    cases_ = vector.case_index + 1;
    steps_ = std::max(steps_, vector.step + 1);
    if (vector.layer) {
      layers_ += vector.case_index == 0 && vector.step == 0 ? 1 : 0;
      return;
    }
    outputs_.resize(vector.outputs.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const auto& [name, value, low, high, drifts] = vector.outputs[i];
      const Score own = score_by_bounds({value, low, high}, value);
      Output& output = outputs_[i];
      output = {name, Type::of(value).without_value(), std::max(output.resolution, own.resolution),
                output.left_out + own.left_out, output.checked + own.checked};
      drifts_ = drifts_ || drifts;
    }
  }

  Report finish(const std::vector<std::string>& generated) {
    at_place(out_, [&] { writer_->commit(); });
    std::string text = fmt::format("{}  {}", bold(printable(out_)), count_of(cases_, "case"));
    if (steps_ > 1) text += fmt::format(" of {}", count_of(steps_, "step"));
    if (layers_ > 0) text += ", " + count_of(layers_, "layer");
    if (!is_folder(out_)) {
      text += fmt::format(", {} kB", with_commas((std::filesystem::file_size(out_) + 999) / 1000));
    }
    text += "\n";
    constexpr size_t kMostListed = 12;
    Json outputs = Json::array();
    for (const Output& output : outputs_) {
      if (outputs.size() < kMostListed) text += output.line();
      outputs.push_back(tensor_json(output.name, output.type));
      outputs.back()["resolution"] = number_json(output.resolution);
      outputs.back()["left_out"] = output.left_out;
    }
    for (const std::string& shape : generated) text += "  generated: " + printable(shape) + "\n";
    std::vector<std::string> notes;
    if (drifts_) {
      notes.emplace_back(
          "honest roundings drift apart, so the bounds of the outputs are wide; those of --layers "
          "are sharp, and --rounding demands one profile's bits");
      text += "  note: " + notes[0] + "\n";
    }
    return {0, text,
            dump({{"file", out_},
                  {"format", format_},
                  {"cases", cases_},
                  {"steps", steps_},
                  {"layers", layers_},
                  {"outputs", outputs},
                  {"generated", generated},
                  {"notes", notes}})};
  }

 private:
  /// Over all cases and steps.
  struct Output {
    std::string name;
    Type type;
    double resolution = 0;
    int64_t left_out = 0;
    int64_t checked = 0;

    std::string line() const {
      std::string text = fmt::format("  {}  {}", printable(name), type);
      if (resolution > 0) text += fmt::format("  relative bounds of {:.0e}", resolution);
      if (checked > 0 && resolution == 0) text += "  exact";
      if (left_out > 0) text += fmt::format("  {} left open", count_of(left_out, "element"));
      return text + "\n";
    }
  };

  std::string out_;
  std::string format_;
  GoldenWriterPtr writer_;
  int cases_ = 0;
  int steps_ = 0;
  int layers_ = 0;
  std::vector<Output> outputs_;
  bool drifts_ = false;
};

Report export_stored(const GoldenOptions& options, const std::string& format) {
  const std::string& path = options.workload.model;
  const std::string given = workload_arguments(options.workload);
  require(given.empty() && options.precision.empty() && !options.direct_convolution,
          "{}: a golden file is exported as it is; to change its inputs or bounds, name the model",
          path);
  Golden stored = read_golden(path, holds_layers(format));
  require(!options.layers || stored.vectors.back().layer,
          "{}: it has no layers; make it again from the model, with --layers", path);
  if (options.without_model) stored.about.files.clear();
  Program program;
  if (!holds_layers(format) && !stored.about.files.empty()) {
    program = embedded_workload(stored_options(path, stored), stored.about).model.program({});
  }
  GoldenJob job(options, format, stored.about, program);
  for (const GoldenVector& vector : stored.vectors) job.add(vector);
  return job.finish({});
}

}  // namespace

Report golden(const GoldenOptions& options, const Progress& progress) {
  const std::string format = golden_format(options);
  require(!options.layers || holds_layers(format), "the format {} has no room for --layers",
          format);
  if (is_hdf5_file(options.workload.model)) return export_stored(options, format);

  const Workload workload(options.workload);
  const LoadedModel& model = workload.model;
  require_supported(model);
  require_no_draws(model);
  const bool ships_model = !holds_layers(format) && !options.without_model;
  GoldenJob job(options, format, about_golden(options, model),
                ships_model ? model.program({}) : Program());
  VerifyOptions terms{options.workload};
  terms.backend.precision = options.precision;
  compute_vectors(options, workload, ReferenceRuns(model, terms).criteria(), progress,
                  [&](const GoldenVector& vector) { job.add(vector); });
  return job.finish(workload.chosen_shapes());
}

}  // namespace assay
