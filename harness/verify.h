// `assay verify`: whether a backend computes a model correctly, and if not, which node is wrong.
#pragma once

#include <optional>

#include "backend/backend.h"
#include "harness/pairing/pairing.h"
#include "harness/report.h"
#include "harness/workload.h"

namespace assay {

struct VerifyOptions {
  WorkloadOptions workload;
  BackendOptions backend;
  std::string against;  // the file that the backend runs, if not the model itself
  /// The model is the quantized `against` of a command that named this one. Only for wording.
  std::string original;
  bool outputs_only = false;
  /// Either replaces the noise rules, for the verdict and for blame.
  std::optional<double> atol;
  std::optional<double> rtol;
  std::string out;  // where to keep the inputs, the true values and the backend's; may be empty
  pairing::Options pairing;   // of `against`
  bool is_equiv = false;      // two models are compared, and no backend is under test
  std::string html;           // where to write a page; may be empty
  bool with_figures = false;  // the JSON has what a page draws
};

/// A backend that refuses, crashes or hangs gives a report too.
Report verify(const VerifyOptions& options, const Progress& progress = {});

/// The same, but a quantized `against` is judged like any other file.
Report verify_as_it_is(const VerifyOptions& options, const Progress& progress = {});

/// The same on a backend from `start_backend` that the caller keeps alive over many models. After
/// a crash or a hang it is started again. `options.out` is not used.
///
/// For facts in place of words, make a `Subject` of the backend, and call `run_verification` and
/// `summarize`.
Report verify_on(Backend& backend, const VerifyOptions& options, const Workload& workload,
                 const Progress& progress = {});

struct Findings;
Report verify_report(const VerifyOptions& options, const Workload& workload,
                     const Findings& findings);
/// Writes what `VerifyOptions::out` holds; only the inputs, if the backend gave nothing.
void keep_tensors(const Workload& workload, const Findings& findings, TensorWriter& writer);

}  // namespace assay
