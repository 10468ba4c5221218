#include "harness/verify_quantized.h"

#include <algorithm>

#include "harness/quantized/report.h"
#include "harness/quantized/values.h"
#include "loader/format.h"

namespace assay {
namespace {

enum class Quantized : uint8_t { nothing, weights, activations };

Quantized what_is_quantized(const Model& model) {
  Quantized most = Quantized::nothing;
  for (const SourceNode& node : model.nodes) {
    for (const int input : node.inputs) {
      const SourceTensor& tensor = model.tensors[input];
      if (tensor.quantization && !tensor.is_constant) return Quantized::activations;
      // Float16 weights have no parameters.
      if (tensor.quantization || node.op == "DEQUANTIZE") most = Quantized::weights;
    }
  }
  return most;
}

LoadedModel structure_of(const std::string& path, const WorkloadOptions& options) {
  return load_model(path, {.outputs = options.outputs,
                           .structure_only = true,
                           .signature = options.signature,
                           .weights = options.weights});
}

/// The inputs of `to`, from those of `from`. `twins` has a tensor of `to` for each of `from`.
Tensors handed_over(const Tensors& inputs, const Model& from, const Model& to,
                    const std::vector<int>& twins) {
  Tensors result;
  for (const int input : to.inputs) {
    const auto source = std::ranges::find(from.inputs, input, [&](int x) { return twins[x]; });
    result.push_back(as_input_of(to.tensors[input], inputs[source - from.inputs.begin()],
                                 from.tensors[*source]));
  }
  return result;
}

std::vector<InputCase> quantized_cases(const Workload& original, const Model& quantized) {
  const std::vector<int> twins = counterparts(original.model, quantized);
  std::vector<InputCase> cases;
  for (int index = 0; index < original.case_count(); ++index) {
    const Case one = original.case_at(index);
    cases.push_back({one.origin});
    for (const Tensors& step : one.steps) {
      const Tensors values = handed_over(step, original.model, quantized, twins);
      NamedTensors& named = cases.back().steps.emplace_back();
      for (size_t i = 0; i < values.size(); ++i) {
        named.push_back({quantized.tensors[quantized.inputs[i]].name, values[i]});
      }
    }
  }
  return cases;
}

}  // namespace

bool is_against_quantized(const VerifyOptions& options) {
  const Format format = format_of(options.against);
  if (format != Format::tflite && format != Format::circle && format != Format::nnpackage) {
    return false;
  }
  const WorkloadOptions whole{.signature = options.workload.signature,
                              .weights = options.workload.weights};
  return what_is_quantized(structure_of(options.against, whole)) >
         what_is_quantized(structure_of(options.workload.model, whole));
}

Report verify_quantized(const VerifyOptions& options, const Progress& progress) {
  std::unique_ptr<Backend> backend = start_backend(options.backend, options.against);
  VerifyOptions alone = options;
  alone.original = std::exchange(alone.workload.model, options.against);
  alone.against.clear();
  require(options.pairing.map.empty(),
          "--map does not apply to a quantized copy, which pairs by name");
  alone.atol = alone.rtol = std::nullopt;

  // Given inputs are the original's. Generated ones are the quantized model's, so that they cover
  // the range that it was calibrated for.
  std::optional<Workload> given;
  std::optional<LoadedModel> loaded;
  if (options.workload.inputs.empty()) {
    loaded = load_model(options.workload.model, {.outputs = options.workload.outputs,
                                                 .signature = options.workload.signature,
                                                 .weights = options.workload.weights});
  } else {
    WorkloadOptions first_steps = options.workload;
    first_steps.carry.clear();
    given.emplace(first_steps);
    alone.workload.cases = quantized_cases(*given, structure_of(options.against, options.workload));
  }
  const Model& original = given ? given->model : *loaded;
  require_supported(original);
  const Workload quantized(alone.workload);
  const std::vector<int> originals =
      given ? std::vector<int>() : counterparts(quantized.model, original);
  const ModelPair models{
      original, quantized, counterparts(original, quantized.model), [&](int index) {
        if (given) return given->case_at(index).steps[0];
        return handed_over(quantized.case_at(index).steps[0], quantized.model, original, originals);
      }};

  Report on_backend = verify(alone, progress);
  if (on_backend.exit_status == static_cast<int>(Verdict::failed)) return on_backend;
  if (progress) progress("comparing with the original");
  Subject subject(std::move(backend), quantized, "");
  const Tolerance tolerance{options.atol.value_or(0), options.rtol.value_or(0)};
  return report_quantization(on_backend, models,
                             measure_layers(models, subject, !options.outputs_only, tolerance),
                             options.atol || options.rtol);
}

}  // namespace assay
