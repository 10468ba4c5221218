#include "harness/suite/result_of.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>

#include "harness/json.h"
#include "harness/suite/files.h"
#include "harness/verify/wording.h"
#include "store/names.h"

namespace assay::suite {
namespace {

std::string score_words(const Json& entry) {
  if (entry.contains("mismatch")) return ": " + entry["mismatch"].get<std::string>();
  if (!entry.contains("score") || !entry["score"].is_number()) return "";
  const double score = entry["score"];
  return ", score " + score_text(score == DBL_MAX ? HUGE_VAL : score);
}

/// A node is known by its operator and its result, since positions shift when a model is exported
/// again, and many nodes have no name.
void add_wrong(const Json& report, CaseResult& result) {
  const Json& nodes = report.at("wrong");
  for (const Json& node : nodes) {
    const std::string op = node.at("op");
    const std::string name = node.at("node");
    const Json& tensors = node.at("tensors");
    const std::string tensor = tensors.empty() ? name : tensors.back().get<std::string>();
    result.faults.push_back({"node", op + " " + tensor});
    const std::string number = fmt::format("#{}", node.at("index").get<int>());
    result.fault_notes.push_back(fmt::format(
        "{}{} ({}){}", number, name == number ? "" : " " + name, op, score_words(node)));
  }
  // An output that no node explains must not hide behind one that a node did.
  for (const Json& output : report.at("outputs")) {
    if (output.at("verdict") != "wrong") continue;
    const std::string name = output.at("name");
    result.faults.push_back({nodes.empty() ? "unblamed" : "output", name});
    result.fault_notes.push_back(fmt::format("output {}{}", name, score_words(output)));
  }
}

std::string with_fields(std::string command, const std::string& in, const std::string& out) {
  for (const auto& [field, value] : {std::pair("{in}", in), std::pair("{out}", out)}) {
    const std::string word = shell_word(value);
    for (size_t at = 0; (at = command.find(field, at)) != std::string::npos; at += word.size()) {
      command.replace(at, std::string_view(field).size(), word);
    }
  }
  return command;
}

}  // namespace

CaseResult result_of(const SuiteCase& one, const Report& report) {
  Json json = Json::parse(report.json);
  if (json.contains("pairing")) json["pairing"].erase("inner");  // it grows with the graph
  CaseResult result{one.id, one.options.workload.model, one.backend, report.exit_status};
  const Verdict verdict = verdict_of(report.exit_status);
  const auto add = [&](const char* kind, const std::string& where, const std::string& note) {
    result.faults.push_back({kind, where});
    result.fault_notes.push_back(note);
  };
  for (const std::string pass : json.value("passes", Json::array()))
    add("pass", pass, "pass " + pass);
  if (verdict == Verdict::wrong) add_wrong(json, result);
  if (verdict == Verdict::wrong && result.faults.empty()) add("unblamed", "", "no node is blamed");
  if (verdict == Verdict::inconclusive) add("inconclusive", "", "nothing was really checked");
  if (verdict == Verdict::failed) {
    const std::string error = json.value("error", "");
    const bool is_tapped = error.find("This was with inner tensors") != std::string::npos;
    add("failed", failure_kind(error) + (is_tapped ? " with taps" : ""), first_line(error));
  }
  if (json.contains("backend")) json["runtime"] = json["backend"];
  for (const char* key : {"verdict", "model", "backend"}) json.erase(key);
  if (verdict == Verdict::agrees) json.erase("figures");
  if (verdict != Verdict::agrees) json["text"] = report.text;
  result.report = dump_line(json);
  return result;
}

CaseResult interrupted_result(const SuiteCase& planned, int exit_status, const std::string& how,
                              const std::string& message) {
  CaseResult result = stopped_result(planned, exit_status, how, message);
  try {
    result.command = command_of(with_files_found(planned));
  } catch (const InvalidInput&) {
    result.command = command_of(planned);
  }
  return result;
}

std::string failure_kind(std::string_view message) {
  // What follows these is in the runtime's own words.
  const std::string_view start = message.substr(0, std::min(message.find(':'), message.find('\n')));
  const std::string_view line = message.substr(0, message.find('\n'));
  const auto has = [](std::string_view text, std::string_view word) {
    return text.find(word) != std::string_view::npos;
  };
  if (start.starts_with("the tool")) return has(start, "timed out") ? "tool timeout" : "tool";
  if (has(start, "cannot start") || line.ends_with("while starting")) return "start";
  if (has(start, "timed out")) return "timeout";
  return start.starts_with("the runner") ? "crash" : "refusal";
}

std::string command_of(const SuiteCase& one) {
  VerifyOptions options = one.options;
  const std::string model = shell_word(options.workload.model);
  if (!one.results.empty()) return fmt::format("assay check {} {}", model, shell_word(one.results));
  if (one.kind == Kind::passes) {
    std::string command = "assay passes " + model + workload_arguments(options.workload);
    if (one.tool.empty()) return command + backend_arguments(options.backend);
    command += " --tool " + shell_word(one.tool);
    if (one.passes.empty()) return command;
    return command + " --passes " + shell_word(fmt::format("{}", fmt::join(one.passes, ",")));
  }
  if (one.tool.empty()) return verify_command(options);
  options.against = "tool-output" + file_extension(options.workload.model);
  return fmt::format("{} && {}", with_fields(one.tool, options.workload.model, options.against),
                     verify_command(options));
}

}  // namespace assay::suite
