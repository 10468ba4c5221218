#include "harness/passes/model_to_model.h"

#include <algorithm>
#include <filesystem>

#include "backend/process.h"
#include "harness/graph_text.h"
#include "harness/passes/rewrite_judge.h"
#include "harness/tool.h"

namespace assay::gate {
namespace {

bool have_same_bytes(const std::string& first, const std::string& second) {
  return std::filesystem::is_regular_file(first) && std::filesystem::is_regular_file(second) &&
         Bytes::map_file(first).view == Bytes::map_file(second).view;
}

/// A tool that changes nothing still writes its own name, and fields in its own order.
bool have_same_graph(const Model& before, const Model& after) {
  const auto is_kept = [&](const SourceTensor& tensor) {
    const int twin = before.find_tensor(tensor.name);
    if (twin == kNone) return false;
    const Type& type = after.graph.values[tensor.value].type;
    return tensor.producer != kNone || !type.is_constant() ||
           (before.type_of(twin).is_constant() &&
            identical(before.type_of(twin).value, type.value));
  };
  const auto operators = [](const Model& model) {
    std::string text = source_text(model);
    for (const Node& node : model.graph.nodes) text += node.op->attributes();
    return text;
  };
  return before.tensors.size() == after.tensors.size() &&
         before.inputs.size() == after.inputs.size() && operators(before) == operators(after) &&
         std::ranges::all_of(after.tensors, is_kept);
}

/// "before.onnx", or the folder "before" for a model of several files.
void add_files(const std::string& role, const Program& program, std::vector<FileImage>& files) {
  for (FileImage file : program.files) {
    file.name = program.files.size() > 1
                    ? role + "/" + file.name
                    : role + std::filesystem::path(file.name).extension().string();
    files.push_back(std::move(file));
  }
}

int severity(Verdict verdict) {
  if (verdict == Verdict::agrees) return 0;
  return verdict == Verdict::wrong ? 3 : verdict == Verdict::failed ? 2 : 1;
}

/// Follows a model from pass to pass.
class Lineage {
 public:
  Lineage(const Job& job, std::string subject)
      : job_(job), judge_(job.verify_options(), job.workload), latest_(&job.workload.model) {
    outcome_.subject = std::move(subject);
    outcome_.evidence = {Verdict::agrees};
  }

  const LoadedModel& latest() const { return *latest_; }

  Judgement judge(const std::string& pass, const std::string& path) {
    job_.tell("judging " + pass);
    // Equal files may still have other external data.
    const bool is_known = latest_agrees_ && latest().program({}).files.size() == 1 &&
                          have_same_bytes(latest().path, path);
    Judgement judgement = is_known ? Judgement{Verdict::agrees} : judge_.judge(path);
    result_agrees_ = judgement.verdict == Verdict::agrees;
    return judgement;
  }

  /// `path` is the pass's result, if it left one. The next pass starts from it if `goes_on`.
  void record(const std::string& pass, const std::string& path, Judgement judgement, bool goes_on) {
    std::unique_ptr<LoadedModel> result = read(path);
    PassResult& entry =
        outcome_.passes.emplace_back(PassResult{pass, judgement.verdict, judgement.cause});
    if (judgement.verdict == Verdict::agrees && have_same_graph(latest(), *result))
      entry.verdict = {};
    if (judgement.is_faulty()) {
      if (std::ranges::count(outcome_.guilty, pass) == 0) outcome_.guilty.push_back(pass);
      if (!job_.options.out.empty()) keep(path, result.get(), entry);
    }
    const bool is_worse = severity(judgement.verdict) > severity(outcome_.verdict);
    if (is_worse) outcome_.verdict = judgement.verdict;
    if (goes_on && result) {
      latest_agrees_ = result_agrees_;
      owned_ = std::move(result);
      latest_ = owned_.get();
    }
    if (is_worse || (outcome_.verdict == Verdict::agrees && !judgement.json.empty())) {
      outcome_.evidence = std::move(judgement);
    }
  }

  Outcome finish() { return std::move(outcome_); }

 private:
  std::unique_ptr<LoadedModel> read(const std::string& path) const {
    try {
      return std::make_unique<LoadedModel>(load_model(path, job_.workload.cuts));
    } catch (const Error&) {
      return nullptr;  // its judgement says why
    }
  }

  void keep(const std::string& path, const LoadedModel* result, PassResult& entry) const {
    std::vector<FileImage> files;
    add_files("before", latest().program({}), files);
    if (result != nullptr) {
      add_files("after", result->program({}), files);
    } else if (std::filesystem::is_regular_file(path)) {
      add_files("after", {.files = {{path, {Bytes::map_file(path)}}}}, files);
    }
    keep_files(job_, files, entry);
  }

  const Job& job_;
  RewriteJudge judge_;
  const LoadedModel* latest_;
  std::unique_ptr<LoadedModel> owned_;
  bool latest_agrees_ = false;  // it was judged, and agrees with the model itself
  bool result_agrees_ = false;
  Outcome outcome_;
};

/// The verdict on `path` as a rewrite of `before`, on the job's inputs.
Judgement judge_as_rewrite_of(const Job& job, const LoadedModel& before, const std::string& path) {
  VerifyOptions options = job.verify_options();
  options.workload = {.model = before.path,
                      .signature = job.options.workload.signature,
                      .outputs = job.options.workload.outputs,
                      .inputs = {"the model's inputs"},
                      .rounding = job.options.workload.rounding};
  for (int index = 0; index < job.workload.case_count(); ++index) {
    const Case one = job.workload.case_at(index);
    InputCase& named = options.workload.cases.emplace_back(InputCase{one.origin});
    for (const Tensors& step : one.steps) {
      const Tensors values = inputs_for(before, job.workload, step);
      NamedTensors& tensors = named.steps.emplace_back();
      for (size_t i = 0; i < values.size(); ++i) {
        tensors.push_back({before.tensors[before.inputs[i]].name, values[i]});
      }
    }
  }
  const Workload workload(options.workload);
  return RewriteJudge(options, workload).judge(path);
}

}  // namespace

Outcome judge_tool(const Job& job) {
  const PassesOptions& options = job.options;
  const Tool tool(options.tool, options.backend.timeout_seconds);
  require(!tool.takes_pass() || !options.passes.empty(),
          "the tool's command has {{pass}}: name the passes with --passes A,B");
  require(tool.takes_pass() || options.passes.empty(),
          "--passes is given, but the tool's command has no {{pass}}");
  require(std::ranges::count(options.passes, "") == 0, "--passes has an empty name");

  Lineage lineage(job, options.tool);
  const ScratchFolder scratch;
  int place = 0;  // one folder holds the latest model, and the other is the tool's
  for (const std::string& pass : tool.takes_pass() ? options.passes : std::vector{options.tool}) {
    job.tell("running " + pass);
    std::string path;
    Judgement judgement;
    try {
      path = tool.apply(lineage.latest().program({}), fmt::format("{}/{}", scratch.path(), place),
                        pass);
      judgement = lineage.judge(pass, path);
    } catch (const ToolFailure& failure) {
      judgement = judgement_of(Verdict::failed, failure.what());
    }
    const bool goes_on = !judgement.is_faulty();
    lineage.record(pass, path, std::move(judgement), goes_on);
    if (lineage.latest().path == path) place = 1 - place;
  }
  return lineage.finish();
}

Outcome judge_chain(const Job& job) {
  const std::vector<std::string>& chain = job.options.chain;
  for (const std::string& path : chain) {
    require(std::filesystem::exists(path), "{}: there is no such file", path);
  }
  Lineage lineage(job, fmt::format("a chain of {}", count_of(std::ssize(chain), "model")));
  bool follows_fault = false;
  std::vector<std::string> notes;
  for (const std::string& path : chain) {
    Judgement judgement = lineage.judge(path, path);
    const Verdict verdict = judgement.verdict;
    if (follows_fault && verdict == Verdict::agrees) {
      notes.push_back(fmt::format("{} masks the fault before it", path));
    } else if (follows_fault && verdict == Verdict::wrong) {
      judgement = judge_as_rewrite_of(job, lineage.latest(), path);
      judgement.json.clear();  // it speaks of another model
    }
    const bool was_run = verdict == Verdict::agrees || verdict == Verdict::wrong;
    if (was_run) follows_fault = verdict == Verdict::wrong;
    lineage.record(path, path, std::move(judgement), was_run);
  }
  Outcome outcome = lineage.finish();
  outcome.notes = std::move(notes);
  return outcome;
}

}  // namespace assay::gate
