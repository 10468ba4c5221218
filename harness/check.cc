#include "harness/check.h"

#include <algorithm>
#include <set>

#include "harness/golden/bounds_check.h"
#include "harness/golden/stored_model.h"
#include "harness/json.h"
#include "harness/recorded/recorded_backend.h"
#include "harness/verify/verification.h"

namespace assay {
namespace {

/// The verdict of `verify` on the backend `recorded:FILE`.
class FullCheck {
 public:
  FullCheck(const CheckOptions& options, const Golden& golden, bool feeds_back,
            const Progress& progress)
      : terms_(terms_for(options, golden, feeds_back)),
        workload_(options.model.empty() ? embedded_workload(terms_.workload, golden.about)
                                        : matching_workload(terms_.workload, golden.about)) {
    Subject subject(std::make_unique<RecordedBackend>(terms_.backend), workload_, "");
    findings_ = run_verification(terms_, workload_, subject, progress);
  }

  bool is_wrong() const { return std::ranges::any_of(findings_.trials, &TrialResult::is_wrong); }

  /// Whether a result is wrong, though what follows it is right without it.
  bool has_stray_result() const {
    return std::ranges::any_of(findings_.trials,
                               [](const TrialResult& one) { return !one.nodes.disowned.empty(); });
  }

  size_t doubted_nodes() const {
    std::set<int> nodes;
    for (const TrialResult& trial : findings_.trials) {
      nodes.insert(trial.nodes.disowned.begin(), trial.nodes.disowned.end());
      for (const WrongNode& fault : trial.nodes.wrong) nodes.insert(fault.node);
    }
    return nodes.size();
  }

  Report report() const {
    Report report = verify_report(terms_, workload_, findings_);
    Json json = Json::parse(report.json);
    json["judged_by"] = "model";
    report.json = dump(json);
    return report;
  }

 private:
  static VerifyOptions terms_for(const CheckOptions& options, const Golden& golden,
                                 bool feeds_back) {
    VerifyOptions terms{stored_options(options.golden, golden)};
    if (!options.model.empty()) terms.workload.model = options.model;
    terms.workload.weights = options.weights;
    terms.with_figures = options.with_figures;
    if (!feeds_back) terms.workload.carry.clear();
    terms.backend.spec = std::string(kRecordedPrefix) + options.results;
    terms.backend.precision =
        options.precision.empty() ? golden.about.precision : options.precision;
    return terms;
  }

  VerifyOptions terms_;
  Workload workload_;
  Findings findings_;
};

/// A test may feed back its own outputs, or take each step's stored inputs. Either is right.
FullCheck check_either_way(const CheckOptions& options, const Golden& golden,
                           const Progress& progress) {
  if (golden.about.carry.empty()) return {options, golden, false, progress};
  std::optional<FullCheck> own;
  try {
    own.emplace(options, golden, true, progress);
    if (!own->is_wrong()) return std::move(*own);
  } catch (const InvalidInput&) {
    // An output that is missing cannot be fed back. Any other error comes again below.
  }
  FullCheck stored(options, golden, false, progress);
  const bool is_closer =
      !own || !stored.is_wrong() || stored.doubted_nodes() < own->doubted_nodes();
  return is_closer ? std::move(stored) : std::move(*own);
}

}  // namespace

Report check(const CheckOptions& options, const Progress& progress) {
  const Golden golden = read_golden(options.golden, false);
  const bool has_model = !options.model.empty() || !golden.about.files.empty();
  if (!has_model || options.layers || options.bounds_only) {
    require(options.precision.empty() || options.precision == golden.about.precision,
            "{}: its bounds are for {}; make another with --precision {}", options.golden,
            golden.about.precision, options.precision);
    const Golden whole = read_golden(options.golden, true);
    require(!options.layers || whole.vectors.back().layer,
            "{}: it has no layers; make it with --layers", options.golden);
    return check_by_bounds(options, whole).report;
  }

  const FullCheck full = check_either_way(options, golden, progress);
  if (!full.has_stray_result()) return full.report();
  // That is how a faulty layer looks if each was run on its stored inputs.
  const Golden whole = read_golden(options.golden, true);
  if (!whole.vectors.back().layer) return full.report();
  CheckOptions by_layer = options;
  by_layer.layers = true;
  const BoundsVerdict layers = check_by_bounds(by_layer, whole);
  const bool explains_it = layers.wrong_layers > 0 && layers.wrong_layers <= full.doubted_nodes();
  return explains_it ? layers.report : full.report();
}

}  // namespace assay
