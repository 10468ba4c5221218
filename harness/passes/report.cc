#include "harness/passes/report.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/json.h"
#include "harness/verify/wording.h"

namespace assay::gate {
namespace {

constexpr size_t kLongestCause = 100;

std::string status_of(const PassResult& pass) {
  return pass.verdict ? to_string(*pass.verdict) : "did not fire";
}

std::string table_text(const Outcome& outcome) {
  std::vector<PassResult> rows;
  int idle = 0;
  int required = 0;
  if (outcome.with_none) rows.push_back({"(no optional pass)", outcome.with_none});
  // A compiler has dozens of passes, and most have nothing to do.
  for (const PassResult& pass : outcome.passes) {
    const bool is_faulty = pass.verdict == Verdict::wrong || pass.verdict == Verdict::failed;
    if (outcome.with_all && !pass.verdict) {
      ++idle;
    } else if (pass.is_required && !is_faulty) {
      ++required;
    } else {
      rows.push_back(pass);
    }
  }
  if (outcome.with_all) rows.push_back({"(all passes)", outcome.with_all});

  size_t width = 0;
  for (const PassResult& row : rows) width = std::max(width, printable(row.name).size());
  std::string text;
  for (const PassResult& row : rows) {
    std::string cause = printable(row.cause);
    if (cause.size() > kLongestCause)
      cause = cause.substr(0, cause.rfind(' ', kLongestCause)) + " ...";
    text += fmt::format("  {:<{}}  {}{}\n", printable(row.name), std::min<size_t>(width, 48),
                        status_of(row), cause.empty() ? "" : ": " + cause);
  }
  if (idle > 0) text += fmt::format("  {} more did not fire\n", idle);
  if (required > 0) {
    text += fmt::format("  {} more fired, and cannot be switched off\n", required);
  }
  return text;
}

std::string conclusion_text(const Outcome& outcome) {
  const auto listed = [](const std::vector<std::string>& names) {
    return printable(fmt::format("{}", fmt::join(names, " and ")));
  };
  std::string text;
  if (!outcome.guilty.empty()) text = "  guilty: " + bold(listed(outcome.guilty)) + "\n";
  if (!outcome.with_all) return text;
  if (!outcome.cure.empty()) {
    text += fmt::format("  the result agrees without {}{}\n", listed(outcome.cure),
                        outcome.cure.size() > 1 ? ", but not if any of them is on" : "");
  } else if (!outcome.guilty.empty() && outcome.with_all == Verdict::agrees) {
    text += "  a later pass masks the fault, so that on these inputs the whole agrees\n";
  } else if (outcome.guilty.empty() && outcome.with_none == outcome.verdict &&
             outcome.evidence.is_faulty()) {
    text += fmt::format(
        "  it {} without passes{}: the fault is in a kernel, the importer, or a pass that cannot "
        "be switched off\n",
        outcome.verdict == Verdict::wrong ? "is wrong" : "fails",
        outcome.with_all == outcome.verdict ? " too" : "");
  } else if (outcome.evidence.is_faulty() && outcome.guilty.empty()) {
    text += "  no set of passes was found whose removal cures it\n";
  }
  return text;
}

std::string outcome_text(const Job& job, const Outcome& outcome) {
  std::string text = fmt::format(
      "{}  {}\n\n{}", headline(outcome.verdict),
      printable(fmt::format("{} through {}, {}", job.workload.model.path, outcome.subject,
                            cases_text(job.verify_options(), job.workload))),
      table_text(outcome));
  std::string closing = conclusion_text(outcome);
  for (const std::string& note : outcome.notes) closing += "  note: " + printable(note) + "\n";
  for (const PassResult& pass : outcome.passes) {
    for (const std::string& path : pass.kept) closing += "  kept: " + printable(path) + "\n";
  }
  if (!outcome.guilty.empty() && job.options.out.empty()) {
    closing += "  -o DIR keeps the graph before and after\n";
  }
  if (!closing.empty()) text += "\n" + closing;
  if (outcome.verdict != Verdict::agrees) text += "\n" + outcome.evidence.text;
  return text;
}

std::string outcome_json(const Job& job, const Outcome& outcome) {
  Json report{
      {"verdict", ""},          {"model", job.workload.model.path}, {"outputs", Json::array()},
      {"first_wrong", nullptr}, {"wrong", Json::array()},           {"notes", Json::array()}};
  if (!outcome.evidence.json.empty()) report.update(Json::parse(outcome.evidence.json));
  report["verdict"] = to_string(outcome.verdict);
  report["passes"] = outcome.guilty;
  if (outcome.verdict == Verdict::failed && !report.contains("error")) {
    report["error"] = outcome.evidence.findings.failure;
  }
  for (const std::string& note : outcome.notes) report["notes"].push_back(note);
  if (outcome.with_all && outcome.with_none) {
    report["with_all_passes"] = to_string(*outcome.with_all);
    report["without_passes"] = to_string(*outcome.with_none);
    report["cure"] = outcome.cure;
  }
  Json& results = report["results"] = Json::array();
  for (const PassResult& pass : outcome.passes) {
    Json& entry = results.emplace_back(Json{{"name", pass.name}, {"status", status_of(pass)}});
    if (!pass.cause.empty()) entry["cause"] = pass.cause;
    if (pass.is_required) entry["required"] = true;
    if (!pass.kept.empty()) entry["kept"] = pass.kept;
  }
  return dump(report);
}

}  // namespace

Report report(const Job& job, const Outcome& outcome) {
  return {static_cast<int>(outcome.verdict), outcome_text(job, outcome),
          outcome_json(job, outcome)};
}

}  // namespace assay::gate
