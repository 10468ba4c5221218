// One case of a suite, and its result. Both travel between processes as a line of text.
#pragma once

#include "harness/verify.h"

namespace assay::suite {

enum class Kind : uint8_t { verify, passes, golden };

struct SuiteCase {
  std::string id;       // what a baseline knows it by
  std::string backend;  // its name in reports
  Kind kind = Kind::verify;
  /// The model is a golden file if the kind says so. Paths other than the model's may have {dir},
  /// {name} and {stem} in them, and inputs may be patterns: see `with_files_found`.
  VerifyOptions options;
  bool finds_inputs = false;        // beside the model, as in a folder suite
  std::string tool;                 // its output is judged
  std::vector<std::string> passes;  // the tool's
  std::string results;              // made elsewhere, to be checked against the golden file
  std::string problem;              // found while planning, so that there is nothing to run

  int repeat = 1;           // a case that does not agree runs at least twice
  double case_timeout = 0;  // for one run of it, the reference's part included; 0: see `time_limit`
  std::string resource;     // what it needs to itself, such as a board
  std::vector<std::string> watch;  // further files whose change outdates a result

  // These do not bear on the result.
  std::string folder;  // where it runs; absolute, or empty for the working directory
  std::string keep;    // the HDF5 file for its tensors unless it agrees; may be empty
  std::string cache;   // the reference cache's folder; empty for the user's
  int64_t cache_bytes = 0;
  std::string earlier_stamp;  // if its stamp is still this, it is not run

  double time_limit() const;
};

/// What a baseline remembers of a result. It leaves out what changes from night to night.
struct Fault {
  std::string kind;   // node, output, unblamed, pass, failed, error or inconclusive
  std::string where;  // "Conv conv3_out", an output or a pass, or how it failed

  auto operator<=>(const Fault&) const = default;
};
using Faults = std::vector<Fault>;

struct CaseResult {
  std::string id;
  std::string model;
  std::string backend;
  int exit_status = 0;  // that the case's own command would have
  Faults faults;        // none if it agrees
  /// A line for each fault: "#43 bn (BatchNormalization), score 3e+06".
  std::vector<std::string> fault_notes;
  bool is_flaky = false;
  std::string command;  // repeats it
  bool has_tensors = false;
  /// If not 0, the backend does not read the model's format. This many cases have that model.
  int skipped_of = 0;

  /// A JSON object: what `verify` or `passes` wrote, and as "text" what they printed.
  std::string report = "{}";

  // About this run of it.
  int position = 0;           // among the cases of all shards
  std::string stamp;          // a digest of all that it depends on; empty if that is not known
  bool is_unchanged = false;  // the stamp is `earlier_stamp`, and nothing else here is set
  bool is_final = true;       // otherwise the case is being run again
  double seconds = 0;
  int64_t reference_runs = 0;  // of the whole model, shadows included
  int64_t cached_runs = 0;
};

/// For a case that ended without a verdict. `how` is the fault's place: "crash", "timeout".
CaseResult stopped_result(const SuiteCase& one, int exit_status, const std::string& how,
                          const std::string& message);

/// Shortened if need be.
std::string first_line(const std::string& message);

/// `options.backend`, the inputs and so on, but not what does not bear on the result.
std::string settings_text(const SuiteCase& one);

// Lines have no newline. Decoding throws InvalidInput.
std::string encode(const SuiteCase& one);
std::string encode(const CaseResult& result);
SuiteCase decode_case(std::string_view line);
CaseResult decode_result(std::string_view line);

/// The same for two builds only if they can exchange these lines.
std::string line_format();

/// Wrong is the worst, then failed, an error, and inconclusive.
int worse_status(int first, int second);
/// A case that assay could not judge is inconclusive.
Verdict verdict_of(int exit_status);

/// "failures/resnet.onnx_on_onnxruntime-1f3a9c0e7b52.h5", within the results folder.
std::string tensors_path(const std::string& id);

}  // namespace assay::suite
