#include <algorithm>
#include <filesystem>
#include <set>

#include "harness/suite/publish.h"
#include "harness/suite/results_file.h"
#include "store/names.h"

namespace assay {
namespace suite {
namespace {

std::filesystem::path folder_of_shard(const std::filesystem::path& shard) {
  return is_folder(shard) ? shard : shard.parent_path();
}

/// False if the file is not there, as when only results.json was fetched.
bool copy_tensors(const std::string& shard, const std::string& out, const std::string& id) {
  const std::filesystem::path from = folder_of_shard(shard) / tensors_path(id);
  const std::filesystem::path to = std::filesystem::path(out) / tensors_path(id);
  if (!exists(from)) return false;
  create_directories(to.parent_path());
  if (exists(to) && equivalent(from, to)) return true;
  return copy_file(from, to, std::filesystem::copy_options::overwrite_existing);
}

Report merge(const MergeOptions& options) {
  Baseline baseline = read_baseline(options.reports.baseline);
  for (const std::string& path : options.shards) {
    require(!exists(folder_of_shard(path) / Journal::kName),
            "{}: its run has not ended, so any results there are an earlier run's", path);
  }
  Journal journal(options.reports.out, false);
  clear_summaries(options.reports);

  RunAbout whole;
  std::map<int, std::string> paths;  // by shard
  std::vector<std::pair<int, std::string>> cases;
  for (const std::string& path : options.shards) {
    const RunAbout part = read_results(path, [&](CaseResult result) {
      result.has_tensors = result.has_tensors && copy_tensors(path, options.reports.out, result.id);
      journal.add(result);
      cases.emplace_back(result.position, result.id);
    });
    require(!part.plan.empty(), "{}: this is a baseline; merge takes each shard's results", path);
    if (paths.empty()) whole = {part.suite, part.folder, part.plan, part.shard};
    require(part.plan == whole.plan && part.shard.count == whole.shard.count,
            "{} and {} are not shards of one run: their cases or their numbers of shards differ",
            options.shards[0], path);
    const auto [other, is_new] = paths.emplace(part.shard.index, path);
    require(is_new, "{} and {} are both shard {}/{}", other->second, path, part.shard.index,
            part.shard.count);
    whole.seconds = std::max(whole.seconds, part.seconds);
    whole.resumed += part.resumed;
    whole.reference_runs += part.reference_runs;
    whole.cached_runs += part.cached_runs;
  }
  for (int index = 1; index <= whole.shard.count; ++index) {
    if (paths.contains(index)) continue;
    whole.problems.push_back(fmt::format("shard {}/{} is missing", index, whole.shard.count));
  }
  whole.shard = {};

  std::ranges::sort(cases);
  std::vector<std::string> ids;
  for (auto& [position, id] : cases) ids.push_back(std::move(id));
  Report report = publish(options.reports, {whole, std::move(ids), journal, std::move(baseline)});
  journal.remove();
  return report;
}

}  // namespace
}  // namespace suite

Report merge_shards(const MergeOptions& options, const Progress& /*progress*/) {
  return suite::merge(options);
}

}  // namespace assay
