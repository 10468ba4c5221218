#include "harness/suite/results_file.h"

#include <cmath>

#include "harness/json.h"
#include "harness/suite/text_file.h"
#include "store/names.h"

namespace assay::suite {
namespace {

constexpr const char* kResultsFormat = "assay-suite";

/// The fields of an object, without its braces.
std::string fields_of(const std::string& object) { return object.substr(1, object.size() - 2); }

Json heading_json(const Outcome& outcome) {
  const RunAbout& about = outcome.about;
  Json heading{{"format", kResultsFormat}, {"version", kResultsVersion}, {"assay", ASSAY_VERSION}};
  if (about.shard.count > 1) heading["shard"] = {about.shard.index, about.shard.count};
  return heading;
}

Json case_json(const CaseResult& result, bool with_notes) {
  Json entry{{"id", result.id},
             {"model", result.model},
             {"backend", result.backend},
             {"verdict", to_string(verdict_of(result.exit_status))},
             {"faults", Json::array()}};
  for (size_t i = 0; i < result.faults.size(); ++i) {
    Json fault{{"kind", result.faults[i].kind}, {"where", result.faults[i].where}};
    if (with_notes) fault["note"] = result.fault_notes[i];
    entry["faults"].push_back(std::move(fault));
  }
  if (result.is_flaky) entry["flaky"] = true;
  return entry;
}

std::string full_case_text(const CaseOutcome& one) {
  const CaseResult& result = one.result;
  Json entry = case_json(result, true);
  entry["position"] = result.position;
  entry["status"] = to_string(one.status);
  entry["new"] = one.is_news;
  entry["exit_status"] = result.exit_status;
  if (!one.summary.empty()) entry["summary"] = one.summary;
  if (!result.command.empty()) entry["command"] = result.command;
  if (result.has_tensors) entry["tensors"] = tensors_path(result.id);
  const std::string rest = fields_of(result.report);
  return fmt::format("{{{}{}{}}}", fields_of(dump_line(entry)), rest.empty() ? "" : ",", rest);
}

/// Writes items one to a line.
class ListWriter {
 public:
  ListWriter(const TextSink& write, std::string_view opening) : write_(write) { write_(opening); }
  void add(std::string_view item) {
    write_(std::exchange(is_first_, false) ? "\n" : ",\n");
    write_(item);
  }

 private:
  const TextSink& write_;
  bool is_first_ = true;
};

CaseResult result_from(Json entry) {
  CaseResult result{entry.at("id"), entry.value("model", ""), entry.value("backend", "")};
  result.position = entry.value("position", 0);
  result.skipped_of = entry.value("of", 0);
  if (result.skipped_of > 0) return result;
  result.exit_status = entry.value("exit_status", 0);
  for (const Json& fault : entry.at("faults")) {
    result.faults.push_back({fault.at("kind"), fault.at("where")});
    result.fault_notes.push_back(fault.value("note", ""));
  }
  result.is_flaky = entry.value("flaky", false);
  result.command = entry.value("command", "");
  result.has_tensors = entry.contains("tensors");
  for (const char* key : {"id", "model", "backend", "verdict", "faults", "flaky", "position",
                          "status", "new", "exit_status", "summary", "command", "tensors"}) {
    entry.erase(key);
  }
  result.report = dump_line(entry);
  return result;
}

RunAbout about_from(const Json& file) {
  RunAbout about{file.value("suite", ""), file.value("folder", ""), file.value("plan", "")};
  if (file.contains("shard")) about.shard = {file["shard"].at(0), file["shard"].at(1)};
  const Json run = file.value("run", Json::object());
  about.seconds = run.value("seconds", 0.0);
  about.resumed = run.value("resumed", 0);
  about.reference_runs = run.value("reference_runs", 0);
  about.cached_runs = run.value("cached_runs", 0);
  return about;
}

/// Cases are handed to `take`, if there is one, and are not kept.
Json parse_without_cases(std::string_view text, const std::function<void(Json)>& take) {
  constexpr int kDeepest = 64;
  std::string key;
  return Json::parse(text, [&](int depth, Json::parse_event_t event, Json& value) {
    require(depth < kDeepest, "it is not from `assay suite`: it is nested too deeply");
    if (depth == 1 && event == Json::parse_event_t::key) key = value;
    if (key != "cases" && key != "skipped") return true;
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (take) take(std::move(value));
    return false;
  });
}

}  // namespace

void write_results(const std::string& path, const Outcome& outcome) {
  const RunAbout& about = outcome.about;
  Json top = heading_json(outcome);
  top["verdict"] = to_string(verdict_of(outcome.exit_status));
  top["exit_status"] = outcome.exit_status;
  top["suite"] = about.suite;
  top["folder"] = about.folder;
  top["plan"] = about.plan;
  for (size_t i = 0; i < kStatusCount; ++i) {
    top["counts"][to_string(static_cast<Status>(i))] = outcome.count(static_cast<Status>(i));
  }
  top["counts"]["vanished"] = outcome.vanished.size();
  top["problems"] = about.problems;
  top["vanished"] = Json::array();
  for (const auto& [id, known] : outcome.vanished) {
    top["vanished"].push_back({{"id", id}, {"model", known.model}, {"backend", known.backend}});
  }
  const auto rounded = [](double seconds) { return std::round(seconds * 1e3) / 1e3; };
  const Json run{{"seconds", rounded(about.seconds)},
                 {"resumed", about.resumed},
                 {"reference_runs", about.reference_runs},
                 {"cached_runs", about.cached_runs}};

  write_in_pieces(path, [&](const TextSink& write) {
    std::string seconds;
    ListWriter cases(write, "{" + fields_of(dump_line(top)) + ",\n\"cases\":[");
    outcome.for_each([&](const CaseOutcome& one) {
      cases.add(full_case_text(one));
      seconds += fmt::format("{}{}", seconds.empty() ? "" : ",", rounded(one.result.seconds));
    });
    ListWriter skipped(write, "],\n\"skipped\":[");
    for (const std::string& id : outcome.skipped) {
      const CaseResult one = outcome.at(id).result;
      skipped.add(dump_line({{"id", id},
                             {"model", one.model},
                             {"backend", one.backend},
                             {"position", one.position},
                             {"of", one.skipped_of}}));
    }
    write(fmt::format("],\n\"run\":{{{},\"case_seconds\":[{}]}}}}\n", fields_of(dump_line(run)),
                      seconds));
  });
}

void write_baseline(const std::string& path, const Outcome& outcome) {
  write_in_pieces(path, [&](const TextSink& write) {
    ListWriter cases(write, "{" + fields_of(dump_line(heading_json(outcome))) + ",\"cases\":[");
    outcome.for_each(
        [&](const CaseOutcome& one) { cases.add(dump_line(case_json(one.result, false))); });
    write("\n]}\n");
  });
}

RunAbout read_results(const std::string& given, const std::function<void(CaseResult)>& take) {
  const std::string path = is_folder(given) ? given + "/results.json" : given;
  return at_place(path, [&] {
    const Bytes text = Bytes::map_file(path);
    try {
      // The version comes first, wherever a tool has moved its key.
      const Json file = parse_without_cases(text.view, {});
      require(file.is_object() && file.value("format", Json()) == kResultsFormat &&
                  file.value("cases", Json()).is_array(),
              "it is not the results or the baseline of `assay suite`");
      const int version = file.at("version");
      require(version >= 1 && version <= kResultsVersion,
              "its format is version {}, and this assay reads up to version {}", version,
              kResultsVersion);
      require(file["cases"].empty(), "one of its cases is not an object");
      const Json seconds = file.value("run", Json::object()).value("case_seconds", Json::array());
      size_t position = 0;
      parse_without_cases(text.view, [&](Json entry) {
        CaseResult result = result_from(std::move(entry));
        if (result.skipped_of == 0 && position < seconds.size())
          result.seconds = seconds[position++];
        take(std::move(result));
      });
      return about_from(file);
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      invalid("it is damaged, or is not JSON in UTF-8: {}", message.substr(message.find(']') + 2));
    }
  });
}

}  // namespace assay::suite
