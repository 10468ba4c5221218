#include "harness/suite/publish.h"

#include <fnmatch.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "harness/page/page.h"
#include "harness/suite/reports.h"
#include "harness/suite/results_file.h"
#include "store/atomic_file.h"

namespace assay::suite {
namespace {

namespace fs = std::filesystem;

void remove_stale_tensors(const fs::path& folder, const Outcome& outcome) {
  std::set<fs::path> kept;
  outcome.for_each([&](const CaseOutcome& one) {
    if (one.result.has_tensors) kept.insert(folder / tensors_path(one.result.id));
  });
  std::string ours = "*-";
  for (int digit = 0; digit < 12; ++digit) ours += "[0-9a-f]";
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder / "failures", ignored)) {
    const auto is = [&](const std::string& pattern) {
      return ::fnmatch(pattern.c_str(), entry.path().filename().c_str(), 0) == 0;
    };
    if (!kept.contains(entry) && (is(ours + ".h5") || is(".assay-*.tmp")))
      fs::remove(entry, ignored);
  }
}

}  // namespace

void clear_summaries(const SuiteReports& reports) {
  const fs::path folder = reports.out;
  for (const fs::path& path : {folder / "summary.md", folder / "junit.xml", folder / "index.html",
                               fs::path(reports.junit)}) {
    if (path.empty()) continue;
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    at_place(path.string(), [&] { const AtomicFile trial(path); });
    if (!fs::is_symlink(path)) fs::remove(path, ignored);
  }
}

Report publish(const SuiteReports& reports, const Outcome& outcome) {
  const fs::path folder = reports.out;
  const std::string results = folder / "results.json";
  write_results(results, outcome);
  write_baseline(folder / "baseline.json", outcome);
  write_junit(folder / "junit.xml", outcome);
  if (!reports.junit.empty()) write_junit(reports.junit, outcome);
  write_file(folder / "summary.md", summary_markdown(outcome));
  const std::string index = folder / "index.html";
  std::ifstream written(results);
  page::write_page(index, written);
  remove_stale_tensors(folder, outcome);
  return {outcome.exit_status, summary_text(outcome, index),
          reports.returns_json ? std::string(Bytes::map_file(results).view) : ""};
}

}  // namespace assay::suite
