#include "harness/suite/judge.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backend/process.h"
#include "harness/check.h"
#include "harness/digest.h"
#include "harness/golden/stored_model.h"
#include "harness/page/page.h"
#include "harness/passes/compiler.h"
#include "harness/passes/model_to_model.h"
#include "harness/passes/report.h"
#include "harness/suite/files.h"
#include "harness/suite/result_of.h"
#include "harness/tool.h"
#include "harness/verify/verification.h"
#include "harness/verify_quantized.h"
#include "loader/format.h"

namespace assay::suite {
namespace {

constexpr int kFailed = static_cast<int>(Verdict::failed);
/// So that a backend that hangs is named before the case's own time is up.
constexpr double kBackendsShareOfLimit = 0.8;

CaseResult guarded(const SuiteCase& one, const std::function<CaseResult()>& work) {
  try {
    return work();
  } catch (const BackendFailure& failure) {
    return stopped_result(one, kFailed, failure_kind(failure.what()), failure.what());
  } catch (const Unsupported& error) {
    return stopped_result(one, kExitBadInput, "unsupported", error.what());
  } catch (const InternalError& error) {
    return stopped_result(one, kExitBadInput, "crash",
                          fmt::format("internal error, please report it: {}", error.what()));
  } catch (const std::bad_alloc&) {
    return stopped_result(one, kExitBadInput, "memory", "out of memory");
  } catch (const std::exception& error) {
    return stopped_result(one, kExitBadInput, "input", error.what());
  }
}

Workload workload_of(SuiteCase& one) {
  if (one.kind != Kind::golden) return Workload(one.options.workload);
  const std::string path = one.options.workload.model;
  const Golden golden = read_golden(path, false);
  require(!golden.about.files.empty(), "{}: it holds no model to run, so the case needs results",
          path);
  const WorkloadOptions stored = stored_options(path, golden);
  one.options.workload = stored;
  one.options.workload.cases.clear();
  return embedded_workload(stored, golden.about);
}

/// Of its files, and of all that was asked of the loader.
std::string digest_of_model(const Workload& workload) {
  const LoadOptions& cuts = workload.cuts;
  Digest digest;
  digest.add(workload.model.program({})).add(cuts.outputs).add(cuts.signature).add(cuts.rounding);
  for (const auto& [name, type] : cuts.fed) digest.add(name).add(to_string(type));
  return digest.hex();
}

/// One run of a case.
struct Attempt {
  CaseResult result;
  Findings findings;
  bool is_like_first = true;
};

class CaseRun {
 public:
  CaseRun(SuiteCase& one, LiveBackends& backends, ReferenceCache& cache)
      : one_(one), backends_(backends), cache_(cache), backend_(one.options.backend) {
    backend_.timeout_seconds =
        std::min(backend_.timeout_seconds, kBackendsShareOfLimit * one.time_limit());
  }

  CaseResult run(Stamper& stamper, const CaseJudge::Interim& interim) {
    BackendOffer offer;
    if (!backend_.spec.empty()) {
      try {
        offer = backends_.offer(backend_);
      } catch (const BackendFailure& failure) {
        interim(stopped_result(one_, kFailed, "start", failure.what()));
        // One dropped connection is not worth a case. And as in `verify`, a converted file may
        // bring its precision itself.
        if (!one_.tool.empty() || !one_.options.against.empty()) backend_.precision.clear();
        offer = backends_.offer(backend_);
      }
    }
    if (one_.kind != Kind::golden && !reads(offer, to_string(format_of(file_to_run())))) {
      return {.skipped_of = 1};
    }
    workload_.emplace(workload_of(one_));
    if (one_.kind == Kind::golden && !reads(offer, workload_->model.format))
      return {.skipped_of = 1};
    model_digest_ = digest_of_model(*workload_);
    const std::string stamp = stamper.stamp(one_, model_digest_, *workload_, offer.info);
    if (stamp == one_.earlier_stamp) return {.is_unchanged = true};

    CaseResult result = repeated(interim);
    result.stamp = stamp;
    return result;
  }

 private:
  const std::string& file_to_run() const {
    return one_.options.against.empty() ? one_.options.workload.model : one_.options.against;
  }

  static bool reads(const BackendOffer& offer, const std::string& format) {
    return offer.formats.empty() || std::ranges::count(offer.formats, format) > 0;
  }

  CaseResult repeated(const CaseJudge::Interim& interim) {
    const Attempt first = attempt(nullptr);
    CaseResult result = first.result;
    keep(first, result);
    const bool is_backends = result.exit_status == 1 || result.exit_status == kFailed;
    const int runs = std::max(one_.repeat, is_backends ? 2 : 1);
    for (int run = 1; run < runs && !result.is_flaky; ++run) {
      interim(result);
      // What an earlier model did to the runner is no fault of this one.
      if (is_backends && !backend_.spec.empty()) backends_.restart(backend_);
      const Attempt again = attempt(&first);
      const auto set_of = [](const Faults& all) { return std::set(all.begin(), all.end()); };
      if (again.is_like_first && set_of(again.result.faults) == set_of(result.faults)) continue;
      if (worse_status(again.result.exit_status, result.exit_status) != result.exit_status) {
        result = again.result;
        keep(again, result);
      }
      result.is_flaky = true;
    }
    return result;
  }

  Attempt attempt(const Attempt* first) {
    Attempt made;
    made.result = guarded(one_, [&] {
      if (one_.kind == Kind::passes) return result_of(one_, passes_judged(made));
      VerifyOptions options = one_.options;
      std::optional<ScratchFolder> scratch;
      if (!one_.tool.empty()) {
        options.against = Tool(one_.tool, backend_.timeout_seconds)
                              .apply(workload_->model.program({}), scratch.emplace().path());
      }
      Report report = verified(options, first, made);
      if (scratch) {
        for (std::string* text : {&report.text, &report.json}) hide(scratch->path() + "/", *text);
      }
      return result_of(one_, report);
    });
    return made;
  }

  Report passes_judged(Attempt& made) {
    const PassesOptions options{.workload = one_.options.workload,
                                .backend = backend_,
                                .tool = one_.tool,
                                .passes = one_.passes,
                                .atol = one_.options.atol,
                                .rtol = one_.options.rtol};
    const Progress silent;
    const gate::Job job{options, *workload_, silent};
    gate::Outcome outcome = one_.tool.empty() ? gate::judge_compiler(job, backends_.get(backend_))
                                              : gate::judge_tool(job);
    Report report = gate::report(job, outcome);
    made.findings = std::move(outcome.evidence.findings);
    return with_figures(std::move(report), made);
  }

  Report with_figures(Report report, const Attempt& made) const {
    if (report.exit_status != 0) page::add_figures(workload_->model, made.findings, report);
    return report;
  }

  static void hide(const std::string& path, std::string& text) {
    for (size_t at = 0; (at = text.find(path)) != std::string::npos;) text.erase(at, path.size());
  }

  Report verified(const VerifyOptions& options, const Attempt* first, Attempt& made) {
    if (!options.against.empty() && is_against_quantized(options)) {
      VerifyOptions drawn = options;
      drawn.with_figures = true;
      return verify(drawn);
    }
    Subject subject(backends_.get(backend_), *workload_, options.against);
    ReferenceRuns reference(workload_->model, options, first != nullptr);
    reference.use_memory(cache_.memory_for(model_digest_));
    made.findings = run_verification(options.outputs_only ? Depth::outputs : Depth::blame,
                                     *workload_, subject, reference, {});
    // Random draws differ by right, and honest roundings of wrong values may.
    if (first != nullptr && first->result.exit_status == 1 && made.findings.trusted.empty() &&
        !first->findings.trials.empty() && !made.findings.trials.empty()) {
      made.is_like_first = reference.are_alike(first->findings, made.findings);
    }
    // The report is not to suggest a command with temporary paths in it.
    VerifyOptions shown = options;
    shown.out = "kept";
    return with_figures(verify_report(shown, *workload_, made.findings), made);
  }

  void keep(const Attempt& made, CaseResult& result) const {
    if (result.exit_status == 0 || one_.keep.empty()) return;
    try {
      std::filesystem::create_directories(std::filesystem::path(one_.keep).parent_path());
      keep_tensors(*workload_, made.findings, *TensorWriter::create(one_.keep));
      result.has_tensors = true;
    } catch (const std::exception& error) {
      // A full disk is not to take the verdict with it.
      result.fault_notes[0] += fmt::format(" (its tensors were not kept: {})", error.what());
    }
  }

  SuiteCase& one_;
  LiveBackends& backends_;
  ReferenceCache& cache_;
  BackendOptions backend_;
  std::optional<Workload> workload_;
  std::string model_digest_;
};

}  // namespace

CaseResult CaseJudge::judge(const SuiteCase& planned, const Interim& interim) {
  const auto started = std::chrono::steady_clock::now();
  SuiteCase one = planned;
  ReferenceCache& cache =
      caches_.try_emplace({one.cache, one.cache_bytes}, one.cache, one.cache_bytes).first->second;
  cache.computed = cache.recalled = 0;
  const auto completed = [&](CaseResult result) {
    result.id = planned.id;
    result.model = planned.options.workload.model;
    result.backend = planned.backend;
    result.reference_runs = cache.computed;
    result.cached_runs = cache.recalled;
    if (result.exit_status != 0 && planned.problem.empty()) result.command = command_of(one);
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    return result;
  };
  return completed(guarded(planned, [&] {
    require(planned.problem.empty(), "{}", planned.problem);
    one = with_files_found(planned);
    if (!one.results.empty()) {
      return result_of(one, check({.golden = one.options.workload.model,
                                   .results = one.results,
                                   .precision = one.options.backend.precision,
                                   .with_figures = true}));
    }
    return CaseRun(one, backends_, cache).run(stamper_, [&](const CaseResult& so_far) {
      if (interim) interim(completed(so_far));
    });
  }));
}

}  // namespace assay::suite
