#include "harness/reduce.h"

#include <filesystem>

#include "harness/json.h"
#include "harness/reduce/case_files.h"
#include "harness/reference_backend.h"
#include "store/atomic_file.h"

namespace assay {
namespace reducing {
namespace {

Report nothing_to_reduce(const std::string& name, Verdict verdict, const std::string& why) {
  return {static_cast<int>(Verdict::inconclusive),
          fmt::format("{}  {}: {}; nothing was written\n", headline(verdict), printable(name),
                      printable(why, true)),
          dump({{"verdict", to_string(verdict)}, {"files", Json::array()}, {"error", why}})};
}

/// The case must not take the place of what it is made from.
void refuse_to_overwrite(const ReduceOptions& options) {
  namespace fs = std::filesystem;
  std::vector<std::string> given = options.workload.inputs;
  given.push_back(options.workload.model);
  for (const std::string& path : given) {
    for (const char* name : {"model.onnx", "model.tflite", "model.circle", "inputs.npz",
                             "other.onnx", "other.tflite"}) {
      std::error_code absent;
      require(!fs::equivalent(path, fs::path(options.out) / name, absent),
              "{}: the reduced case would replace it; give -o another folder", path);
    }
  }
}

/// How the first case that fails does so, with the inputs of that case.
Symptom first_symptom(Examiner& examiner, const Workload& workload, bool judges_all_cases) {
  Symptom symptom;
  if (judges_all_cases) {
    symptom = examiner.examine(workload, Depth::blame);
    if (symptom.verdict != Verdict::failed) return symptom;
  }
  // A failure does not say which inputs it came with.
  for (int index = 0; index < workload.case_count(); ++index) {
    for (const Tensors& inputs : workload.case_at(index).steps) {
      const bool is_only = workload.case_count() == 1 && workload.case_at(0).steps.size() == 1;
      if (!judges_all_cases || !is_only) {
        Workload one(workload.model, {"its inputs", {inputs}});
        one.cuts = workload.cuts;
        symptom = examiner.examine(one, Depth::outputs);
      }
      symptom.inputs = inputs;
      if (symptom.verdict == Verdict::failed) return symptom;
    }
  }
  return symptom;
}

Report reduce_workload(const Workload& workload, Examiner& examiner, const ReduceOptions& options,
                       const Progress& progress) {
  const std::string& name = workload.model.path;
  PendingFolder folder = at_place(options.out, [&] { return PendingFolder(options.out); });
  // Before the long part, since not every format can be written.
  Specimen whole = specimen_of(workload, {});
  if (progress) progress("judging the whole model");
  Symptom first = first_symptom(examiner, workload, options.check.empty());
  if (!first.is_fault()) {
    return nothing_to_reduce(
        name, first.verdict,
        options.check.empty() ? "it shows no fault on these inputs"
                              : "the command succeeds on it, and a fault is an exit with an error");
  }
  require(options.match.empty() || first.message.find(options.match) != std::string::npos,
          "--match: the model {}{}",
          first.message.empty() ? "is wrong, and does not fail" : "fails in other words: ",
          first.message);
  for (const auto& [input, value] : workload.named(first.inputs)) whole.inputs[input] = value;
  const Original original{name, std::ssize(whole.draft.nodes)};
  Search search(examiner, std::move(whole), first, options, progress);
  if (!options.nodes_only) leap(search);
  drop_nodes(search);
  if (!search.is_confirmed()) {
    return nothing_to_reduce(
        name, first.verdict,
        "the fault is gone once the model is written as one file and run for one step, so it "
        "lies in how the file is stored, or in state from earlier steps");
  }
  if (!options.nodes_only) {
    search.fix_manner(search.symptom().worst_output());
    shrink_shapes(search);
    simplify_values(search);
  }
  Report report = write_case(options, original, search);
  folder.commit();
  return report;
}

}  // namespace
}  // namespace reducing

Report reduce_model(const ReduceOptions& options, const Progress& progress) {
  require(options.check.empty() || options.tool.empty(), "give --tool or --check, not both");
  reducing::refuse_to_overwrite(options);
  BackendOptions running = options.backend;
  if (running.spec.empty() && !options.tool.empty()) running.spec = kReferenceBackend;
  // It starts up while the model is read.
  const std::unique_ptr<Backend> backend =
      options.check.empty() ? start_backend(running, options.workload.model) : nullptr;
  reducing::Examiner examiner(options, backend.get());
  const Workload workload(options.workload);
  // A backend that is missing must not pass for one that refuses every model.
  if (backend) {
    const BackendOffer offer = backend->offer();
    const std::string format = workload.model.program({}).format;
    require(offer.formats.empty() || std::ranges::count(offer.formats, format) > 0,
            "{} does not read {}", offer.info.name, format);
  }
  return reducing::reduce_workload(workload, examiner, options, progress);
}

Report reduce_specimen(const Specimen& specimen, const std::string& name, Backend& backend,
                       const ReduceOptions& options, const Progress& progress) {
  reducing::Examiner examiner(options, options.check.empty() ? &backend : nullptr);
  return reducing::reduce_workload(workload_of(specimen, name), examiner, options, progress);
}

}  // namespace assay
