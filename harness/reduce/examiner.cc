#include "harness/reduce/examiner.h"

#include <filesystem>

#include "backend/shell.h"
#include "harness/program_files.h"
#include "harness/verify/summary.h"

namespace assay::reducing {
namespace {

Symptom symptom_of(const Model& model, const Findings& findings) {
  const Summary summary = summarize(model, findings);
  Symptom symptom{
      .verdict = summary.verdict, .message = findings.failure, .backend = findings.backend};
  if (summary.verdict != Verdict::wrong) return symptom;
  for (const Blame& blame : summary.wrong) {
    Culprit& culprit = symptom.culprits.emplace_back();
    for (const int tensor : blame.tensors) culprit.tensors.insert(model.tensors[tensor].name);
    if (const WrongNode* fault = blame.fault) {
      culprit.worst = {model.tensors[fault->tensor].name, fault->truth, fault->got, fault->score};
    }
  }
  const TrialResult& trial =
      summary.wrong.empty() ? *summary.first_wrong_trial : *summary.wrong[0].trial;
  symptom.inputs = trial.inputs;
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    OutputResult result{model.tensors[model.outputs[i]].name, trial.truth[i], trial.got[i],
                        trial.scores[i]};
    // The check of a node is sharper than that of the whole, above all on quantized values.
    for (const WrongNode& fault : trial.nodes.wrong) {
      const bool is_same = fault.tensor == model.outputs[i] && fault.got && result.got &&
                           identical(fault.got, result.got) && identical(fault.truth, result.truth);
      if (is_same) result.score = fault.score;
    }
    symptom.outputs.push_back(std::move(result));
  }
  return symptom;
}

}  // namespace

Examiner::Examiner(const ReduceOptions& options, Backend* backend)
    : options_(options), backend_(backend) {
  if (!options.tool.empty()) {
    tool_.emplace(options.tool, options.backend.timeout_seconds);
    require(!tool_->takes_pass(), "--tool: write the guilty pass in the place of {{pass}}");
  }
  const auto has = [&](const char* field) {
    return options.check.find(field) != std::string::npos;
  };
  require(options.check.empty() || has("{model}") || has("{in}"),
          "--check needs {{model}}, as in 'python3 check.py {{model}} {{inputs}}'");
  if (tool_ || backend == nullptr) scratch_.emplace();
}

Symptom Examiner::examine(const Workload& workload, Depth depth) {
  if (backend_ == nullptr) return by_command(workload);
  if (!tool_) return on_backend(workload, depth, "");
  Symptom symptom;
  try {
    const std::string& result = rewrite(workload.model.program({}));
    try {
      symptom = on_backend(workload, depth, result);
    } catch (const InvalidInput& error) {
      const std::string_view text = error.what();
      if (!text.starts_with(result)) throw;
      symptom = {Verdict::failed,
                 fmt::format("what the tool wrote is not valid{}", text.substr(result.size()))};
    }
    if (std::filesystem::is_regular_file(result)) symptom.rewritten = Bytes::map_file(result);
  } catch (const ToolFailure& failure) {
    symptom = {Verdict::failed, failure.what()};
  }
  return symptom;
}

Tensors Examiner::stand_ins(const Workload& workload, const std::vector<int>& tensors) {
  Tensors values(tensors.size());
  if (backend_ != nullptr && gives_values_) {
    try {
      Subject subject(*backend_, workload, "");
      subject.load(tensors);
      values = subject.run(0, workload.case_at(0).steps[0], tensors);
    } catch (const BackendFailure&) {
      gives_values_ = false;
    }
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (values[i]) continue;
    const Type& type = workload.model.type_of(tensors[i]);
    if (type.dtype == DType::unknown || type.is_list() || !type.shape.is_known()) {
      unsupported("nothing gives a value for \"{}\"", workload.model.tensors[tensors[i]].name);
    }
    values[i] = Tensor::zeros(type.dtype, type.dims());
  }
  return values;
}

const std::string& Examiner::rewrite(const Program& program) {
  const bool is_whole = program.files.size() == 1 && program.files[0].pieces.size() == 1;
  const Bytes model = is_whole ? program.files[0].pieces[0] : Bytes();
  if (is_whole && model.view == last_model_.view) return last_result_;
  last_model_ = {};
  last_result_ = tool_->apply(program, scratch_->path());
  last_model_ = model;
  return last_result_;
}

Symptom Examiner::on_backend(const Workload& workload, Depth depth, const std::string& against) {
  const VerifyOptions verifying{.workload = {.rounding = workload.cuts.rounding},
                                .backend = options_.backend};
  ReferenceRuns reference(workload.model, verifying);
  Subject subject(*backend_, workload, against);
  const Findings findings = run_verification(depth, workload, subject, reference, {});
  // A program that fails only with taps is not the user's.
  const bool has_shipped = !findings.trials.empty();
  if (!findings.failure.empty() && has_shipped && depth != Depth::outputs) {
    return on_backend(workload, Depth::outputs, against);
  }
  return symptom_of(workload.model, findings);
}

Symptom Examiner::by_command(const Workload& workload) {
  const std::string folder = scratch_->path() + "/case";
  std::filesystem::remove_all(folder);
  const std::string model = write_program(workload.model.program({}), folder);
  const std::string inputs = folder + "/inputs.npz";
  const auto writer = TensorWriter::create(inputs);
  for (const auto& [name, value] : workload.named(workload.case_at(0).steps[0]))
    writer->add({}, name, value);
  writer->commit();
  const ShellResult result =
      run_shell(options_.check, {{"model", model}, {"in", model}, {"inputs", inputs}},
                options_.backend.timeout_seconds);
  require(!result.could_not_start(), "the command of --check cannot be started{}", result.printed);
  if (result.succeeded()) return {};
  return {Verdict::failed, "the command " + result.ending + result.printed};
}

}  // namespace assay::reducing
