#include "harness/op.h"

#include <algorithm>
#include <cmath>

#include "compare/last_operator.h"
#include "harness/explain/element.h"
#include "harness/explain/target.h"
#include "harness/json.h"
#include "harness/op/arguments.h"
#include "harness/op/canonical.h"
#include "harness/op/help.h"
#include "harness/op/outcome.h"
#include "harness/subject.h"
#include "harness/verify/verification.h"
#include "ir/strings.h"
#include "store/names.h"

namespace assay {
namespace op {
namespace {

constexpr int64_t kMostValuesInJson = 1 << 16;

Specimen cut_out(const OpOptions& options) {
  require(options.op.empty(), "give an operator or --from, not both");
  require(!options.node.empty(), "--from needs --node");
  const Workload workload(options.from);
  const Model& model = workload.model;
  const SourceNode& node = model.nodes[diagnosis::node_named(model, options.node)];
  require(!node.outputs.empty(), "node {} has no result", to_string(node));
  const Specimen whole = specimen_of(workload, workload.case_at(0).steps[0]);
  std::vector<bool> kept(whole.draft.nodes.size());
  const int index = whole.draft.producer_of(model.tensors[node.outputs[0]].name);
  kept[index] = true;
  Specimen specimen = at_place(model.path, [&] { return part_of(whole, model, kept); });
  specimen.draft.outputs = specimen.draft.nodes[0].outputs;
  std::erase(specimen.draft.outputs, "");
  return specimen;
}

Outcome on_the_reference(const Workload& workload) {
  const Model& model = workload.model;
  require_supported(model);
  Outcome outcome{.inputs = workload.case_at(0).steps[0]};
  Tensors given = outcome.inputs;
  for (const StateSlot& slot : model.state) given.push_back(slot.initial);
  LastOperator run;
  outcome.truth = run.run(model.graph, given);
  outcome.truth.resize(model.outputs.size());
  outcome.has_step = run.saw_step();
  outcome.is_quantized = run.saw_rounding();
  return outcome;
}

/// A file must give each output a rank, even where only the operands' values decide it.
void declare_outputs(Draft& draft, const Tensors& truth) {
  for (size_t i = 0; i < truth.size(); ++i) {
    Type& declared = draft.tensors[draft.outputs[i]].type;
    if (declared.shape.has_rank() || truth[i].is_list()) continue;
    declared = {truth[i].dtype(), Shape::of_rank(truth[i].rank())};
  }
}

BackendOutcome on_backend(Backend& backend, const std::string& label, const OpOptions& options,
                          const Workload& workload, const Progress& progress) {
  VerifyOptions verifying{.workload = options.from, .backend = options.backend};
  verifying.backend.spec = label;
  Subject subject(backend, workload, "");
  BackendOutcome outcome{.label = label,
                         .findings = run_verification(verifying, workload, subject, progress)};
  const Report report = verify_report(verifying, workload, outcome.findings);
  outcome.verdict = static_cast<Verdict>(report.exit_status);
  outcome.json = report.json;
  return outcome;
}

/// In row-major order. JSON has no infinity or NaN, so those are strings.
Json values_json(const Tensor& value) {
  if (!value || flattened(value).size() > kMostValuesInJson) return {};
  const Tensor tensor = flattened(value);
  Json values = Json::array();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.dtype() == DType::string) {
      values.push_back(interned(tensor.int_at(i)));
    } else if (tensor.dtype() == DType::u64) {
      values.push_back(static_cast<uint64_t>(tensor.int_at(i)));
    } else if (!is_float(tensor.dtype())) {
      values.push_back(tensor.int_at(i));
    } else {
      const double x = tensor.at(i);
      values.push_back(std::isfinite(x) ? Json(x)
                                        : Json(std::isnan(x) ? "nan"
                                               : x > 0       ? "inf"
                                                             : "-inf"));
    }
  }
  return values;
}

/// The report of the worst backend with the true values, and under "backends" each with its own.
Json outcome_json(const Model& model, const Outcome& outcome) {
  const auto with_values = [&](Json report, const std::function<Tensor(size_t)>& value_of) {
    for (size_t i = 0; i < outcome.truth.size(); ++i) {
      Json& entry = report["outputs"][i];
      if (entry.is_null())
        entry = tensor_json(model.tensors[model.outputs[i]].name, Type::of(outcome.truth[i]));
      entry["values"] = values_json(value_of(i));
    }
    return report;
  };
  const BackendOutcome* worst = outcome.worst();
  Json report = with_values(worst == nullptr ? Json::object() : Json::parse(worst->json),
                            [&](size_t i) { return outcome.truth[i]; });
  report["backends"] = Json::array();
  for (const BackendOutcome& backend : outcome.backends) {
    report["backends"].push_back(
        with_values(Json::parse(backend.json), [&](size_t i) { return backend.got(i); }));
  }
  return report;
}

/// `at` is an index, or a result's name and then one.
diagnosis::Element element_at(const Model& model, const Tensors& inputs, std::string at) {
  int tensor = model.outputs[0];
  if (const size_t bracket = at.rfind('['); bracket != std::string::npos && bracket > 0) {
    tensor = model.find_tensor(at.substr(0, bracket));
    require(std::ranges::count(model.outputs, tensor) > 0, "there is no result \"{}\"",
            at.substr(0, bracket));
    at.erase(0, bracket);
  }
  return diagnosis::explain_element(model, tensor, inputs, at);
}

/// Gives the line that says so.
std::string keep(const Specimen& specimen, const std::string& path, Json& json) {
  const std::string inputs =
      path.substr(0, path.size() - file_extension(path).size()) + ".inputs.npz";
  save_specimen(specimen, path, specimen.inputs.empty() ? "" : inputs);
  json["saved"] = {{"model", path}, {"inputs", specimen.inputs.empty() ? Json() : Json(inputs)}};
  return fmt::format("\n  next: assay verify {}{}\n", shell_word(path),
                     specimen.inputs.empty() ? "" : " --inputs " + shell_word(inputs));
}

Specimen make_specimen(const OpOptions& options) {
  if (!options.from.model.empty()) return cut_out(options);
  require(options.node.empty() && options.from.inputs.empty() && options.from.shapes.empty(),
          "--node, --inputs and --shape go with --from; an operand names a file as in X=x.npy");
  const OperatorSignature signature = find_operator(options.op);
  Specimen specimen = at_place(options.op, [&] {
    return bind_arguments(signature, options.arguments, options.results, options.from.seed);
  });
  specimen.draft.format = signature.format;
  specimen.rounding = options.from.rounding;
  return specimen;
}

}  // namespace
}  // namespace op

Report run_op(const OpOptions& options, const Progress& progress) {
  if (options.from.model.empty()) {
    require(!options.op.empty(),
            "name an operator, as in `assay op onnx.Relu X=[-1,2]`; see --help");
    if (options.op.find('.') == std::string::npos) return op::list_operators(options.op);
    if (options.help) return op::describe_operator(op::find_operator(options.op));
  }
  const bool is_canonical = options.op.starts_with(op::kCanonical);
  require(!is_canonical || (options.backends.empty() && options.out.empty()),
          "no file format has canonical operators, so --backend and -o need an ONNX or TFLite one");
  // They start up while the reference runs.
  std::vector<std::unique_ptr<Backend>> backends;
  for (const std::string& spec : options.backends) {
    BackendOptions one = options.backend;
    one.spec = spec;
    backends.push_back(start_backend(one, ""));
  }
  Specimen specimen = op::make_specimen(options);
  const std::string name = options.op.empty() ? options.from.model : options.op;
  const auto load = [&] {
    return at_place(name, [&] {
      if (is_canonical) return op::canonical_workload(specimen, name);
      declare_results(specimen.draft);
      return workload_of(specimen, name);
    });
  };
  Workload workload = load();
  op::Outcome outcome = op::on_the_reference(workload);
  if (!backends.empty() || !options.out.empty()) {
    op::declare_outputs(specimen.draft, outcome.truth);
    workload = workload_of(specimen, name);
  }
  std::optional<diagnosis::Element> element;
  if (!options.at.empty()) {
    element = at_place("--at",
                       [&] { return op::element_at(workload.model, outcome.inputs, options.at); });
  }
  for (size_t i = 0; i < backends.size(); ++i) {
    outcome.backends.push_back(
        op::on_backend(*backends[i], options.backends[i], options, workload, progress));
  }

  Json json = op::outcome_json(workload.model, outcome);
  std::string text = op::outcome_text(workload.model, outcome);
  if (element) {
    text += fmt::format("\n{}{}\n{}", printable(element->tensor), list_text(element->index),
                        diagnosis::to_text(*element));
    json["element"] = Json::parse(diagnosis::to_json(*element));
  }
  if (!options.out.empty()) text += op::keep(specimen, options.out, json);
  const op::BackendOutcome* worst = outcome.worst();
  return {worst == nullptr ? 0 : static_cast<int>(worst->verdict), text, dump(json)};
}

}  // namespace assay
