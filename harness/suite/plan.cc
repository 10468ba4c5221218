#include "harness/suite/plan.h"
#include "backend/messages.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backend/launch.h"
#include "harness/backend_release.h"
#include "harness/subject.h"
#include "harness/suite/files.h"
#include "harness/suite/suite_file.h"
#include "loader/format.h"
#include "store/golden_file.h"
#include "store/names.h"

namespace assay::suite {
namespace {

namespace fs = std::filesystem;

SuiteCase on_backend(SuiteCase one, const BackendEntry& entry) {
  BackendOptions& backend = one.options.backend;
  backend.spec = entry.spec;
  one.backend = entry.spec;
  const auto take = [&](std::string& value, const std::string& own, std::string_view word) {
    if (own.empty()) return;
    value = own;
    one.backend += fmt::format(" {} {}", word, own);
  };
  take(backend.precision, entry.precision, "at");
  take(backend.python, entry.python, "in");
  take(backend.via, entry.via, "via");
  if (entry.timeout_seconds > 0) backend.timeout_seconds = entry.timeout_seconds;
  if (!entry.resource.empty()) one.resource = entry.resource;
  if (!entry.name.empty()) one.backend = entry.name;
  return one;
}

/// What follows the model in an id.
std::string id_ending(const CaseGroup& group, const SuiteCase& one) {
  std::string text = one.backend.empty() ? "" : " on " + one.backend;
  if (!group.name.empty()) return fmt::format("{} ({})", text, group.name);
  if (!one.tool.empty()) text += " after " + one.tool;
  if (!one.options.against.empty()) text += " as " + one.options.against;
  return one.kind == Kind::passes ? text + " (passes)" : text;
}

class Planner {
 public:
  explicit Planner(Plan& plan) : plan_(plan) {}

  void add(const CaseGroup& group, const std::vector<std::string>& models) {
    std::vector<BackendEntry> backends = group.backends;
    const SuiteCase& common = group.settings;
    // These run no backend.
    if (!common.results.empty()) backends = {{.name = "recorded"}};
    if (common.kind == Kind::passes && !common.tool.empty()) backends = {{.name = "reference"}};
    settings_.clear();
    for (const std::string& model : models) {
      std::string format;
      std::vector<BackendEntry> entries = backends;
      try {
        format = format_to_run(common, model);
        if (entries.empty()) entries = {{.spec = own_runtime_for(format, model)}};
      } catch (const Error& error) {
        // With a backend, the case itself will say what is wrong.
        if (entries.empty()) add_problem(group, model, error.what());
      }
      for (const BackendEntry& entry : entries) add(group, model, format, entry);
    }
  }

  void add_problem(const CaseGroup& group, const std::string& model, const std::string& problem) {
    SuiteCase one = group.settings;
    one.problem = problem;
    if (taken_.emplace(model, plan_.cases.size()).second) {
      plan_.cases.push_back({model, model, std::make_shared<SuiteCase>(one)});
    }
  }

 private:
  std::string format_to_run(const SuiteCase& common, const std::string& model) const {
    SuiteCase one{.options = {.workload = {.model = model}, .against = common.options.against}};
    if (!one.options.against.empty()) one = with_files_found(one);
    const std::string path =
        fs::path(plan_.folder) / (one.options.against.empty() ? model : one.options.against);
    const bool is_golden = common.kind == Kind::golden && one.options.against.empty();
    return is_golden ? read_golden(path, false).about.model_format : to_string(format_of(path));
  }

  void add(const CaseGroup& group, const std::string& model, const std::string& format,
           const BackendEntry& entry) {
    SuiteCase candidate = on_backend(group.settings, entry);
    candidate.options.backend.spec = with_release_for(entry.spec, format);
    const std::string text = settings_text(candidate);
    auto& settings = settings_[text];
    if (!settings) {
      settings = std::make_shared<SuiteCase>(candidate);
      at_place(group.place, [&] { check_backend(candidate.options.backend); });
    }
    std::string id = valid_utf8(model + id_ending(group, candidate));  // as a baseline has it
    const auto is_duplicate = [&] {
      return taken_.contains(id) && settings_text(*plan_.cases[taken_[id]].settings) == text;
    };
    if (is_duplicate()) return;
    if (taken_.contains(id)) id += workload_arguments(candidate.options.workload);
    if (is_duplicate()) return;
    require(taken_.emplace(id, plan_.cases.size()).second,
            "{}: two cases are called \"{}\"; give one of them, or its backend, a name",
            group.place, id);
    plan_.cases.push_back({id, model, settings});
  }

  /// Finds a misspelled name before the night is spent, and installs what is missing just once.
  void check_backend(const BackendOptions& options) {
    const std::string name = options.spec.substr(0, options.spec.find(':'));
    const bool has_runner =
        !name.empty() && name != "reference" && name != "recorded" && name != "file";
    if (has_runner && checked_.insert(options.spec + options.python).second) plan_launch(options);
  }

  Plan& plan_;
  std::map<std::string, std::shared_ptr<const SuiteCase>> settings_;
  std::unordered_map<std::string, size_t> taken_;
  std::set<std::string> checked_;
};

/// A model's cases stay together, so that they share the reference's work, unless that would leave
/// a shard empty.
void deal_shards(std::vector<PlannedCase>& cases, int shards) {
  struct Share {
    size_t position;
    int cases = 0;
  };
  std::unordered_map<std::string_view, Share> models;
  for (const PlannedCase& one : cases) {
    ++models.try_emplace(one.model, Share{models.size()}).first->second.cases;
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    const Share& share = models.at(cases[i].model);
    cases[i].model_cases = share.cases;
    cases[i].shard =
        1 + static_cast<int>((std::ssize(models) < shards ? i : share.position) % shards);
  }
}

std::vector<BackendEntry> entries_of(const std::vector<std::string>& specs) {
  std::vector<BackendEntry> entries;
  for (const std::string& spec : specs) entries.push_back({.spec = spec});
  return entries;
}

Plan plan_folder(const PlanOptions& options) {
  Plan plan{options.suite};
  CaseGroup group{options.suite, "", {}, entries_of(options.backends), options.defaults};
  group.settings.finds_inputs = true;
  const std::vector<std::string> models = models_under(options.suite, options.out);
  require(!models.empty(), "{}: there is no model in this folder or under it", options.suite);
  Planner(plan).add(group, models);
  // Its backends come from the command line, so they run where that was typed. Ids stay relative
  // to the folder, so that a baseline holds wherever the folder is.
  for (PlannedCase& one : plan.cases) {
    one.model = (fs::path(options.suite) / one.model).lexically_normal();
  }
  plan.folder = ".";
  return plan;
}

Plan plan_file(const PlanOptions& options) {
  Plan plan{fs::path(options.suite).parent_path()};
  if (plan.folder.empty()) plan.folder = ".";
  Planner planner(plan);
  std::vector<std::string> unmatched;
  for (CaseGroup& group : read_suite_file(options.suite, options.defaults)) {
    if (!options.backends.empty()) group.backends = entries_of(options.backends);
    for (const std::string& pattern : group.models) {
      const std::vector<std::string> models = matching_paths(plan.folder, pattern);
      planner.add(group, models);
      if (!models.empty()) continue;
      unmatched.push_back(fmt::format("{}: no file matches \"{}\"", group.place, pattern));
      planner.add_problem(group, pattern, unmatched.back());
    }
  }
  require(plan.cases.size() > unmatched.size(), "{}",
          unmatched.empty() ? options.suite + ": it has no case" : unmatched[0]);
  return plan;
}

}  // namespace

Shard parse_shard(const std::string& text) {
  if (text.empty()) return {};
  const size_t slash = std::min(text.find('/'), text.size() - 1);
  const Shard shard{number_after("", text.substr(0, slash)).value_or(0),
                    number_after("/", text.substr(slash)).value_or(0)};
  require(shard.index >= 1 && shard.index <= shard.count,
          "--shard takes I/N with I from 1 to N, not \"{}\"", text);
  return shard;
}

SuiteCase PlannedCase::whole() const {
  SuiteCase one = *settings;
  one.id = id;
  one.options.workload.model = model;
  return one;
}

Plan plan_suite(const PlanOptions& options) {
  Plan plan = is_folder(options.suite) ? plan_folder(options) : plan_file(options);
  deal_shards(plan.cases, options.shards);
  return plan;
}

}  // namespace assay::suite
