#include "harness/passes/rewrite_judge.h"

#include <algorithm>

#include "harness/declared.h"
#include "harness/reference_backend.h"
#include "harness/streaming_run.h"
#include "harness/verify/verification.h"

namespace assay {
namespace {

/// Those that the shape rules show, and those that show only when the first step is run.
std::vector<std::string> contradictions_in(const Model& model, const Workload& workload) {
  Contradictions contradictions(model);
  const std::vector<bool> needed = needed_nodes(model);
  std::vector<int> open;
  for (int i = 0; i < std::ssize(model.tensors); ++i) {
    const SourceTensor& tensor = model.tensors[i];
    if (tensor.producer == kNone || !needed[tensor.producer]) continue;
    if (tensor.declared.shape.has_rank() && !model.type_of(i).shape.is_known()) open.push_back(i);
  }
  if (open.empty()) return contradictions.all();
  StreamingRun run(model, open);
  for (int index = 0; index < workload.case_count(); ++index) {
    run.run_into(0, inputs_for(model, workload, workload.case_at(index).steps[0]),
                 [&](int tensor, const Tensor& value) {
                   contradictions.check(model.tensors[tensor], Type::of(value));
                 });
  }
  return contradictions.all();
}

}  // namespace

Tensors inputs_for(const Model& other, const Workload& workload, const Tensors& inputs) {
  const std::vector<int>& ours = workload.model.inputs;
  const std::vector<int> twins = counterparts(workload.model, other);
  Tensors theirs;
  for (const int input : other.inputs) {
    const auto source = std::ranges::find(ours, input, [&](int x) { return twins[x]; });
    theirs.push_back(inputs[source - ours.begin()]);
  }
  return theirs;
}

RewriteJudge::RewriteJudge(VerifyOptions options, const Workload& workload)
    : options_(std::move(options)),
      workload_(workload),
      backend_(reference_backend()),
      reference_(workload.model, options_, true) {
  require_supported(workload.model);
}

std::vector<std::string> RewriteJudge::new_contradictions(const LoadedModel& rewritten) const {
  std::vector<std::string> found = contradictions_in(rewritten, workload_);
  if (found.empty()) return found;
  const std::vector<std::string> inherited = contradictions_in(workload_.model, workload_);
  std::erase_if(found, [&](const auto& one) { return std::ranges::count(inherited, one) > 0; });
  return found;
}

Judgement RewriteJudge::judge(const std::string& path) {
  const auto without_path = [&](const Error& error) {
    const std::string text = error.what();
    return text.starts_with(path + ": ") ? text.substr(path.size() + 2) : text;
  };
  LoadedModel rewritten;
  std::optional<Subject> subject;
  try {
    rewritten = load_model(path, workload_.cuts);
    require_supported(rewritten);
    subject.emplace(*backend_, workload_, path);
  } catch (const InvalidInput& error) {
    return judgement_of(Verdict::failed, "its result is no valid model: " + without_path(error));
  } catch (const Unsupported& error) {
    return judgement_of(Verdict::inconclusive, "assay cannot run it: " + without_path(error));
  }
  Judgement judgement = judgement_of(
      options_, workload_, run_verification(Depth::nodes, workload_, *subject, reference_, {}));
  if (judgement.is_faulty()) return judgement;

  const std::vector<std::string> untrue = new_contradictions(rewritten);
  if (untrue.empty()) return judgement;
  judgement.verdict = Verdict::wrong;
  judgement.cause = untrue[0];
  judgement.text = fmt::format("  the values agree, but {}\n", printable(untrue[0]));
  if (untrue.size() > 1) {
    judgement.text += fmt::format("  and {} more declarations are untrue\n", untrue.size() - 1);
  }
  return judgement;
}

}  // namespace assay
