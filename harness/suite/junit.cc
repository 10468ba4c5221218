#include "backend/messages.h"
#include "harness/json.h"
#include "harness/suite/reports.h"
#include "harness/suite/text_file.h"

namespace assay::suite {
namespace {

/// For an attribute or an element. XML cannot hold control codes, U+FFFE or U+FFFF in any form.
std::string xml_text(const std::string& text) {
  std::string result;
  for (const char c : printable(valid_utf8(text), true)) {
    const bool is_markup = c == '<' || c == '>' || c == '&' || c == '"';
    result += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    if (result.ends_with("\xef\xbf\xbe") || result.ends_with("\xef\xbf\xbf"))
      result.back() = '\xbd';
  }
  return result;
}

/// What a test's result is called, or nothing if it passed.
std::string_view element_of(const CaseOutcome& one) {
  if (one.result.exit_status == 0) return "";
  if (!one.is_news) return "skipped";
  return verdict_of(one.result.exit_status) == Verdict::wrong ? "failure" : "error";
}

std::string test_xml(const std::string& group, const std::string& name, double seconds,
                     std::string_view element, const std::string& message,
                     const std::string& body = "") {
  const std::string opening = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                                          xml_text(group), xml_text(name), seconds);
  if (element.empty()) return opening + "/>\n";
  return fmt::format("{0}>\n      <{1} message=\"{2}\">{3}</{1}>\n    </testcase>\n", opening,
                     element, xml_text(message), xml_text(body));
}

std::string case_xml(const CaseOutcome& one) {
  const CaseResult& result = one.result;
  std::string body;
  if (result.exit_status != 0) {
    body = Json::parse(result.report).value("text", "");
    if (!result.command.empty()) body += "\nrepeat it: " + result.command;
    if (result.has_tensors) body += "\ntensors: " + tensors_path(result.id);
  }
  return test_xml(result.backend.empty() ? "suite" : result.backend, result.id, result.seconds,
                  element_of(one), fmt::format("{}: {}", to_string(one.status), one.summary), body);
}

}  // namespace

void write_junit(const std::string& path, const Outcome& outcome) {
  const RunAbout& about = outcome.about;
  const int64_t others = std::ssize(outcome.vanished) + std::ssize(about.problems);
  std::map<std::string_view, int64_t> counts{{"error", others}};
  outcome.for_each([&](const CaseOutcome& one) { ++counts[element_of(one)]; });
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                  outcome.case_count() + others, counts["failure"], counts["error"],
                  counts["skipped"], about.seconds);

  write_in_pieces(path, [&](const TextSink& write) {
    write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    write(fmt::format("<testsuites name=\"assay\" {0}>\n  <testsuite name=\"{1}\" {0}>\n", totals,
                      xml_text(about.suite)));
    outcome.for_each([&](const CaseOutcome& one) { write(case_xml(one)); });
    for (const auto& [id, known] : outcome.vanished) {
      write(test_xml(known.backend, id, 0, "error",
                     "vanished: it is in the baseline, but did not run"));
    }
    for (const std::string& problem : about.problems) {
      write(test_xml("suite", problem, 0, "error", problem));
    }
    write("  </testsuite>\n</testsuites>\n");
  });
}

}  // namespace assay::suite
