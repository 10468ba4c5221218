#include "harness/backends.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <future>

#include "backend/launch.h"
#include "harness/json.h"

namespace assay {
namespace {

struct ListedBackend {
  std::string spec;
  BackendOffer offer;
  std::string error;                // why it cannot start
  std::vector<std::string> passes;  // only of one that is asked for by name

  std::string name() const { return error.empty() ? offer.info.name : spec; }
  bool is_missing() const { return error.find("install it with: ") != std::string::npos; }
};

ListedBackend ask_backend(const BackendOptions& options, bool with_passes) {
  try {
    const std::unique_ptr<Backend> backend = Backend::start(options);
    ListedBackend listed{options.spec, backend->offer()};
    for (const PassRun& pass : with_passes ? backend->list_passes() : std::vector<PassRun>()) {
      if (!pass.is_required) listed.passes.push_back(pass.name);
    }
    return listed;
  } catch (const BackendFailure& failure) {
    return {.spec = options.spec, .error = failure.what()};
  }
}

std::vector<std::string> backend_cells(const ListedBackend& backend) {
  const BackendOffer& offer = backend.offer;
  std::vector<std::string> options;
  for (const auto& option : offer.options) options.push_back(option.first);
  return {backend.name(),
          offer.info.version,
          offer.info.device,
          offer.info.precision,
          fmt::format("{}", fmt::join(offer.formats, " ")),
          offer.has_passes ? "yes" : "no",
          fmt::format("{}", fmt::join(options, " "))};
}

std::string backend_table(const std::vector<ListedBackend>& backends) {
  std::vector<std::vector<std::string>> rows{
      {"backend", "version", "device", "precision", "formats", "passes", "options"}};
  std::vector<size_t> widths(rows[0].size());
  for (const ListedBackend& backend : backends) {
    if (backend.error.empty()) {
      rows.push_back(backend_cells(backend));
    } else {
      rows.push_back({backend.name()});
    }
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (size_t r = 0; r < rows.size(); ++r) {
    std::string line;
    for (size_t i = 0; i < rows[r].size(); ++i)
      line += fmt::format("{:<{}}  ", printable(rows[r][i]), widths[i]);
    if (r > 0 && !backends[r - 1].error.empty()) {
      line += fmt::format("{}: see scripts/assay backends {}",
                          backends[r - 1].is_missing() ? "not installed" : "cannot start",
                          backends[r - 1].spec);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string backend_details(const ListedBackend& backend) {
  if (!backend.error.empty()) {
    return fmt::format("{}  {}\n  {}\n", headline(Verdict::failed), printable(backend.spec),
                       printable(backend.error, true));
  }
  const BackendOffer& offer = backend.offer;
  std::string text = printable(offer.info.name + " " + offer.info.version) + "\n";
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<10} {}\n", label, printable(value));
  };
  add("device", offer.info.device);
  add("precision", offer.info.precision);
  add("formats", fmt::format("{}", fmt::join(offer.formats, ", ")));
  std::string_view label = "options";
  for (const auto& [key, help] : offer.options) add(std::exchange(label, ""), key + ": " + help);
  label = "passes";
  for (const std::string& pass : backend.passes) add(std::exchange(label, ""), pass);
  return text;
}

Json backend_json(const ListedBackend& backend) {
  Json entry{{"name", backend.name()}, {"available", backend.error.empty()}};
  if (!backend.error.empty()) {
    entry["error"] = backend.error;
    return entry;
  }
  const BackendOffer& offer = backend.offer;
  entry.update({{"version", offer.info.version},
                {"device", offer.info.device},
                {"precision", offer.info.precision},
                {"formats", offer.formats},
                {"options", offer.options},
                {"has_passes", offer.has_passes}});
  if (!backend.passes.empty()) entry["passes"] = backend.passes;
  return entry;
}

}  // namespace

Report list_backends(const BackendOptions& options) {
  const bool is_named = !options.spec.empty();
  // Importing a runtime takes up to seconds, so they all start at once.
  std::vector<std::future<ListedBackend>> answers;
  for (const std::string& spec : is_named ? std::vector{options.spec} : built_in_backends()) {
    BackendOptions one = options;
    one.spec = spec;
    one.installs = is_named;
    answers.push_back(std::async(std::launch::async, ask_backend, one, is_named));
  }
  std::vector<ListedBackend> backends;
  Json entries = Json::array();
  for (auto& answer : answers) entries.push_back(backend_json(backends.emplace_back(answer.get())));
  const bool has_failed = is_named && !backends[0].error.empty();
  return {has_failed ? static_cast<int>(Verdict::failed) : 0,
          is_named ? backend_details(backends[0]) : backend_table(backends),
          dump({{"backends", entries}})};
}

}  // namespace assay
