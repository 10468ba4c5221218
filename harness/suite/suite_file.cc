#include "harness/suite/suite_file.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace assay::suite {
namespace {

/// Reads keys into variables that keep their values where a key is absent.
class TableReader {
 public:
  TableReader(const toml::table& table, const std::string& path) : table_(table), path_(path) {}

  std::string place(const toml::node& node) const {
    return fmt::format("{}:{}", path_, node.source().begin.line);
  }

  const toml::node* find(std::string_view key) {
    known_.push_back(key);
    return table_.get(key);
  }

  void text(std::string_view key, std::string& value) {
    if (const toml::node* node = find(key)) value = text_of(*node, key);
  }

  void choice(std::string_view key, std::string& value, std::vector<std::string_view> choices) {
    text(key, value);
    if (!table_.contains(key)) return;
    require(std::ranges::count(choices, value) > 0, "{}: {} is one of {}, not \"{}\"",
            place(*table_.get(key)), key, fmt::join(choices, ", "), value);
  }

  /// One string will do for a list of one.
  void texts(std::string_view key, std::vector<std::string>& values) {
    const toml::node* node = find(key);
    if (node == nullptr) return;
    values.clear();
    for (const toml::node* item : items_of(*node)) values.push_back(text_of(*item, key));
  }

  void flag(std::string_view key, bool& value) {
    const toml::node* node = find(key);
    if (node == nullptr) return;
    require(node->is_boolean(), "{}: {} takes true or false", place(*node), key);
    value = node->as_boolean()->get();
  }

  template <class Whole>
  void whole(std::string_view key, Whole& value, int64_t least, int64_t most = INT_MAX) {
    const toml::node* node = find(key);
    if (node == nullptr) return;
    const int64_t given = node->value_exact<int64_t>().value_or(least - 1);
    require(given >= least && given <= most, "{}: {} takes a whole number from {} to {}",
            place(*node), key, least, most);
    value = static_cast<Whole>(given);
  }

  template <class Real>
  void real(std::string_view key, Real& value, double least) {
    const toml::node* node = find(key);
    if (node == nullptr) return;
    const double given = node->is_number() ? node->value_or(NAN * 1.0) : NAN;
    require(std::isfinite(given) && given >= least, "{}: {} takes a number of at least {}",
            place(*node), key, least);
    value = given;
  }

  /// A misspelled key would silently leave something unchecked.
  void finish() const {
    for (const auto& [key, node] : table_) {
      require(std::ranges::count(known_, key.str()) > 0, "{}: there is no key \"{}\" here; try {}",
              place(node), key.str(), fmt::join(known_, ", "));
    }
  }

  static std::vector<const toml::node*> items_of(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> items;
    for (const toml::node& item : *node.as_array()) items.push_back(&item);
    return items;
  }

  std::string text_of(const toml::node& node, std::string_view key) const {
    require(node.is_string(), "{}: {} takes text in quotes", place(node), key);
    const std::string& value = node.as_string()->get();
    require(!value.empty(), "{}: {} is empty", place(node), key);
    return value;
  }

  const std::string& path() const { return path_; }

 private:
  const toml::table& table_;
  const std::string& path_;
  std::vector<std::string_view> known_;
};

constexpr double kLeastSeconds = 1e-3;

void read_runner(TableReader& table, auto& runner, std::string& resource) {
  table.text("python", runner.python);
  table.text("via", runner.via);
  table.choice("precision", runner.precision, {"fp32", "tf32", "fp16", "bf16"});
  table.real("timeout", runner.timeout_seconds, kLeastSeconds);
  table.text("resource", resource);
}

void read_backends(TableReader& outer, std::vector<BackendEntry>& backends) {
  const toml::node* list = outer.find("backends");
  if (list == nullptr) return;
  backends.clear();
  for (const toml::node* item : TableReader::items_of(*list)) {
    BackendEntry& entry = backends.emplace_back();
    if (!item->is_table()) {
      entry.spec = outer.text_of(*item, "backends");
      continue;
    }
    TableReader table(*item->as_table(), outer.path());
    table.text("backend", entry.spec);
    table.text("name", entry.name);
    read_runner(table, entry, entry.resource);
    table.finish();
    require(!entry.spec.empty(), "{}: it needs a backend, as in backend = \"onnxruntime\"",
            outer.place(*item));
  }
  require(!backends.empty(), "{}: backends is empty", outer.place(*list));
}

/// The keys that may stand at the top of the file too.
void read_settings(TableReader& table, CaseGroup& group) {
  SuiteCase& one = group.settings;
  WorkloadOptions& work = one.options.workload;
  read_backends(table, group.backends);
  table.texts("inputs", work.inputs);
  table.whole("seed", work.seed, 0, INT64_MAX);
  table.whole("samples", work.samples, 1);
  table.texts("shapes", work.shapes);
  table.whole("steps", work.steps, 1);
  table.texts("carry", work.carry);
  table.texts("outputs", work.outputs);
  table.text("weights", work.weights);
  table.text("signature", work.signature);
  table.choice("rounding", work.rounding, {"reference", "single", "double", "xnnpack"});
  table.flag("outputs_only", one.options.outputs_only);
  table.real("atol", one.options.atol, 0);
  table.real("rtol", one.options.rtol, 0);
  read_runner(table, one.options.backend, one.resource);
  table.real("case_timeout", one.case_timeout, kLeastSeconds);
  table.whole("repeat", one.repeat, 1);
  table.texts("watch", one.watch);
}

void read_kind(TableReader& table, CaseGroup& group) {
  SuiteCase& one = group.settings;
  std::vector<std::string> goldens;
  table.texts("models", group.models);
  table.texts("goldens", goldens);
  table.text("name", group.name);
  table.text("results", one.results);
  table.text("against", one.options.against);
  table.text("tool", one.tool);
  if (const toml::node* passes = table.find("passes")) {
    for (const toml::node* item : TableReader::items_of(*passes)) {
      if (!passes->is_boolean()) one.passes.push_back(table.text_of(*item, "passes"));
    }
    if (passes->value_exact<bool>().value_or(true)) one.kind = Kind::passes;
  }
  table.finish();

  const auto need = [&](bool holds, std::string_view message) {
    require(holds, "{}: {}", group.place, message);
  };
  const auto has = [&](std::string_view field) {
    return one.tool.find(field) != std::string::npos;
  };
  need(group.models.empty() != goldens.empty(), "a case needs either models or goldens");
  need(one.tool.empty() || (has("{in}") && has("{out}")), "its tool needs {in} and {out}");
  need(has("{pass}") == !one.passes.empty(), "a tool with {pass} and a list of passes go together");
  need(one.options.against.empty() || (one.tool.empty() && one.kind == Kind::verify),
       "against goes with neither tool nor passes");
  need(one.results.empty() || !goldens.empty(), "results are checked against goldens");
  if (goldens.empty()) return;
  need(one.kind == Kind::verify, "passes take models, not goldens");
  need(one.results.empty() || (one.tool.empty() && one.options.against.empty()),
       "results go with neither tool nor against");
  one.kind = Kind::golden;
  one.options.workload = {};
  group.models = goldens;
}

}  // namespace

std::vector<CaseGroup> read_suite_file(const std::string& path, const SuiteCase& defaults) {
  const Bytes text = at_place(path, [&] { return Bytes::map_file(path); });
  toml::table file;
  try {
    file = toml::parse(text.view);
  } catch (const toml::parse_error& error) {
    invalid("{}:{}:{}: it is not TOML, which is UTF-8 text: {}", path, error.source().begin.line,
            error.source().begin.column, error.description());
  }
  TableReader top(file, path);
  CaseGroup common{.settings = defaults};
  read_settings(top, common);
  const toml::node* cases = top.find("case");
  top.finish();
  require(cases != nullptr, "{}: it has no [[case]]", path);

  std::vector<CaseGroup> groups;
  for (const toml::node* item : TableReader::items_of(*cases)) {
    require(item->is_table(), "{}: start each case with a line [[case]]", top.place(*item));
    CaseGroup& group = groups.emplace_back(common);
    group.place = top.place(*item);
    TableReader table(*item->as_table(), path);
    read_settings(table, group);
    read_kind(table, group);
  }
  return groups;
}

}  // namespace assay::suite
