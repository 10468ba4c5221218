#include "harness/verify.h"

#include "harness/json.h"
#include "harness/page/page.h"
#include "harness/pairing/report.h"
#include "harness/verify/faults.h"
#include "harness/verify/verification.h"
#include "harness/verify/wording.h"
#include "harness/verify_quantized.h"
#include "store/names.h"
#include "store/tensor_file.h"

namespace assay {
namespace {

Json blame_json(const Model& model, const Blame& blame) {
  const SourceNode& node = model.nodes[blame.node];
  std::vector<std::string> tensors;
  for (const int tensor : blame.tensors) tensors.push_back(model.tensors[tensor].name);
  Json entry{{"index", node.index},
             {"node", node.name.empty() ? fmt::format("#{}", node.index) : node.name},
             {"op", node.op},
             {"tensors", tensors},
             {"case", blame.trial->case_index},
             {"step", blame.trial->step},
             {"hidden_by_taps", blame.fault == nullptr}};
  for (const int tap : blame.cures) entry["cured_by_taps"].push_back(model.tensors[tap].name);
  if (blame.fault != nullptr) {
    const Score& score = blame.fault->score;
    entry["score"] = number_json(score.mismatch.empty() ? score.worst : HUGE_VAL);
    entry["max_abs_error"] = score.max_abs_error;
    if (score.is_in_steps) entry["max_error_steps"] = score.max_abs_error;
    entry["wrong_elements"] = blame.fault->wrong_elements;
  }
  return entry;
}

Json twin_json(const pairing::Pairing& paired, const Blame& blame) {
  const int tensor = blame.fault == nullptr ? blame.tensors.back() : blame.fault->tensor;
  const SourceNode* node = pairing::their_node(paired, tensor);
  if (node == nullptr) return {};
  return {{"index", node->index},
          {"node", node->name.empty() ? fmt::format("#{}", node->index) : node->name},
          {"op", node->op},
          {"tensor", paired.other.tensors[paired.twins[tensor].tensor].name}};
}

Json diagnosis_json(const Model& model, const Summary& summary) {
  if (!summary.diagnosis) return {};
  const diagnosis::Diagnosis& found = *summary.diagnosis;
  Json entry{{"tensor", model.tensors[summary.diagnosed].name},
             {"wrong_elements", found.wrong_elements},
             {"pattern", found.pattern},
             {"cause", nullptr},
             {"cut_short", found.is_cut_short}};
  if (found.cause) entry["cause"] = {{"kind", found.cause->kind}, {"text", found.cause->text}};
  return entry;
}

}  // namespace

std::string verdict_json(const Workload& workload, const Findings& findings,
                         const Summary& summary) {
  Json outputs = Json::array();
  for (const OutputSummary& output : summary.outputs) {
    const Score& score = output.score();
    Json entry = tensor_json(output.name, Type::of(output.truth()));
    entry["verdict"] = to_string(output.verdict);
    entry["score"] = number_json(score.mismatch.empty() ? score.worst : HUGE_VAL);
    entry["max_abs_error"] = output.max_abs_error;
    if (output.is_quantized) entry["max_error_steps"] = output.max_abs_error;
    entry["resolution"] = number_json(score.resolution);
    entry["left_out"] = score.left_out;
    if (!score.mismatch.empty()) entry["mismatch"] = score.mismatch;
    outputs.push_back(entry);
  }
  Json wrong = Json::array();
  for (const Blame& blame : summary.wrong) {
    wrong.push_back(blame_json(workload.model, blame));
    if (findings.pairing) wrong.back()["other"] = twin_json(*findings.pairing, blame);
  }
  const BackendInfo& backend = findings.backend;
  Json report{{"verdict", to_string(summary.verdict)},
              {"model", workload.model.path},
              {"backend",
               {{"name", backend.name},
                {"version", backend.version},
                {"device", backend.device},
                {"precision", backend.precision}}},
              {"precision", findings.criteria.precision.name()},
              {"agrees_at", findings.agrees_at ? Json(findings.agrees_at->name()) : Json()},
              {"cases", workload.case_count()},
              {"outputs", outputs},
              {"first_wrong", wrong.empty() ? Json() : wrong[0]},
              {"wrong", wrong},
              {"diagnosis", diagnosis_json(workload.model, summary)},
              {"passes", Json::array()},
              {"nodes_checked", summary.nodes_checked},
              {"worst_node_score", number_json(summary.worst_node_score)},
              {"resolution", number_json(summary.resolution)},
              {"generated", workload.chosen_shapes()},
              {"notes", summary.notes}};
  if (findings.pairing) {
    report["pairing"] = Json::parse(pairing::pairing_json(workload.model, *findings.pairing));
  }
  if (summary.is_quantized) {
    report["roundings"] = summary.roundings;
    report["worst_node_steps"] = summary.worst_steps;
  }
  if (summary.verdict == Verdict::failed) report["error"] = findings.failure;
  return dump(report);
}

namespace {

/// A file given with --against may bring a lower precision itself, which its runtime then need not
/// offer.
std::unique_ptr<Backend> start_for(const VerifyOptions& options) {
  if (options.against.empty()) return start_backend(options.backend, options.workload.model);
  BackendOptions asked = options.backend;
  std::unique_ptr<Backend> backend = start_backend(asked, options.against);
  if (Precision::named(asked.precision) == Precision()) return backend;
  try {
    backend->offer();
    return backend;
  } catch (const BackendFailure&) {
    asked.precision.clear();
    return start_backend(asked, options.against);
  }
}

}  // namespace

void keep_tensors(const Workload& workload, const Findings& findings, TensorWriter& writer) {
  const Model& model = workload.model;
  for (int index = 0; findings.trials.empty() && index < workload.case_count(); ++index) {
    const Case one = workload.case_at(index);
    for (int step = 0; step < std::ssize(one.steps); ++step) {
      for (const auto& [name, value] : workload.named(one.steps[step])) {
        if (value) writer.add({index, step, Role::inputs}, name, value);
      }
    }
  }
  for (const TrialResult& trial : findings.trials) {
    const auto add = [&](Role role, int tensor, const Tensor& value) {
      if (value)
        writer.add({trial.case_index, trial.step, role}, model.tensors[tensor].name, value);
    };
    for (size_t i = 0; i < model.inputs.size(); ++i)
      add(Role::inputs, model.inputs[i], trial.inputs[i]);
    for (size_t i = 0; i < findings.judged.size(); ++i) {
      add(Role::reference, findings.judged[i], trial.truth[i]);
      add(Role::backend, findings.judged[i], trial.got[i]);
    }
    for (const WrongNode& fault : trial.nodes.wrong) {
      add(Role::reference, fault.tensor, fault.truth);
      add(Role::backend, fault.tensor, fault.got);
    }
  }
  writer.annotate("model", model.path);
  writer.annotate("backend", to_string(findings.backend));
  writer.commit();
}

Report verify(const VerifyOptions& options, const Progress& progress) {
  if (!options.html.empty()) return page::verify_with_page(options, progress);
  if (is_against_quantized(options)) return verify_quantized(options, progress);
  return verify_as_it_is(options, progress);
}

Report verify_as_it_is(const VerifyOptions& options, const Progress& progress) {
  require(!options.against.empty() || pairing::arguments_of(options.pairing).empty(),
          "--map and --other-weights are for the file that --against names");
  // It starts up while the model is read.
  std::unique_ptr<Backend> backend = start_for(options);
  std::unique_ptr<TensorWriter> writer;
  if (!options.out.empty()) {
    const std::string extension = file_extension(options.out);
    require(extension == ".h5" || extension == ".hdf5",
            "{}: verify keeps three sets of tensors, which takes an .h5 file", options.out);
    writer = TensorWriter::create(options.out);
  }
  const Workload workload(options.workload);
  if (options.is_equiv) require_supported(workload.model);
  pairing::Options how = options.pairing;
  how.ends_only = options.outputs_only;
  Subject subject(std::move(backend), workload, options.against, how);
  const Findings findings = run_verification(options, workload, subject, progress);
  if (options.is_equiv && !findings.failure.empty())
    invalid("{}: {}", options.against, findings.failure);
  Report report = verify_report(options, workload, findings);
  if (writer && findings.failure.empty()) keep_tensors(workload, findings, *writer);
  return report;
}

Report verify_on(Backend& backend, const VerifyOptions& options, const Workload& workload,
                 const Progress& progress) {
  Subject subject(backend, workload, options.against, options.pairing);
  return verify_report(options, workload, run_verification(options, workload, subject, progress));
}

Report verify_report(const VerifyOptions& options, const Workload& workload,
                     const Findings& findings) {
  // If neither side can load the model, the fault is the file's.
  if (!findings.failure.empty() && findings.backend.name.empty()) require_supported(workload.model);
  Summary summary = summarize(workload.model, findings);
  diagnose_first_fault(workload.model, findings, summary);
  Report report{static_cast<int>(summary.verdict),
                verdict_text(options, workload, findings, summary),
                verdict_json(workload, findings, summary)};
  if (options.with_figures) page::add_figures(workload.model, findings, report);
  return report;
}

}  // namespace assay
