// What judging the passes found, before it is put into words.
#pragma once

#include "harness/passes.h"
#include "harness/passes/judgement.h"

namespace assay::gate {

struct Job {
  const PassesOptions& options;
  const Workload& workload;
  const Progress& progress;

  VerifyOptions verify_options() const {
    return {.workload = options.workload,
            .backend = options.backend,
            .atol = options.atol,
            .rtol = options.rtol};
  }
  void tell(const std::string& text) const {
    if (progress) progress(text);
  }
};

struct PassResult {
  std::string name;
  std::optional<Verdict> verdict;  // none if it did not fire
  std::string cause;
  bool is_required = false;
  std::vector<std::string> kept;  // the files of the graph before and after it
};

struct Outcome {
  Verdict verdict = Verdict::agrees;
  std::string subject;  // "onnxruntime 1.32.0 (cpu, fp32)"
  std::vector<PassResult> passes;
  std::vector<std::string> guilty;
  /// The run that shows the fault, or else the last.
  Judgement evidence;
  std::vector<std::string> notes;

  // Only of a compiler.
  std::optional<Verdict> with_all;
  std::optional<Verdict> with_none;
  std::vector<std::string> cure;  // the fewest passes whose removal cures `with_all`
};

/// Writes `files` into a folder for `pass` under `-o`, and lists them there.
void keep_files(const Job& job, const std::vector<FileImage>& files, PassResult& pass);

}  // namespace assay::gate
