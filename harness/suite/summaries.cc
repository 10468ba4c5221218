#include <algorithm>

#include "backend/messages.h"
#include "harness/suite/reports.h"

namespace assay::suite {
namespace {

constexpr size_t kMostLinesPrinted = 20;
constexpr size_t kMostRowsInTable = 50;

struct Row {
  std::string id;
  std::string verdict;
  std::string summary;
};

/// The first few of some kind of result.
struct Section {
  std::string word;
  std::string title;
  std::vector<Row> rows;
  int64_t left_out = 0;
};

/// Within a section, the worst verdicts come first.
std::vector<Section> sections_of(const Outcome& outcome, size_t most) {
  std::vector<Section> sections = {{"new", "New"},
                                   {"flaky", "Flaky"},
                                   {"known", "Known"},
                                   {"fixed", "Fixed"},
                                   {"vanished", "Vanished"}};
  std::array<std::vector<int>, kStatusCount> statuses;
  outcome.for_each([&](const CaseOutcome& one) {
    if (one.status == Status::agrees) return;
    const int own = one.result.exit_status;
    std::vector<Row>& rows = sections[static_cast<size_t>(one.status)].rows;
    std::vector<int>& listed = statuses[static_cast<size_t>(one.status)];
    const auto is_milder = [&](int other) { return worse_status(own, other) != other; };
    const auto at = std::ranges::find_if(listed, is_milder) - listed.begin();
    std::string verdict = own == kExitBadInput ? "error" : to_string(verdict_of(own));
    if (one.status == Status::flaky && !one.is_news) verdict += ", known";
    listed.insert(listed.begin() + at, own);
    rows.insert(rows.begin() + at, {one.result.id, verdict, one.summary});
    if (rows.size() <= most) return;
    listed.pop_back();
    rows.pop_back();
    ++sections[static_cast<size_t>(one.status)].left_out;
  });
  for (const auto& [id, known] : outcome.vanished) {
    if (sections.back().rows.size() == most) {
      ++sections.back().left_out;
    } else {
      sections.back().rows.push_back({id, "not run", "it is in the baseline"});
    }
  }
  return sections;
}

std::string counts_text(const Outcome& outcome) {
  const auto count = [&](Status status) { return with_commas(outcome.count(status)); };
  std::string text = fmt::format("{} new, {} known, {} fixed", count(Status::is_new),
                                 count(Status::known), count(Status::fixed));
  if (outcome.count(Status::flaky) > 0) text += fmt::format(", {} flaky", count(Status::flaky));
  if (!outcome.vanished.empty()) {
    text += fmt::format(", {} vanished", with_commas(std::ssize(outcome.vanished)));
  }
  return fmt::format("{}, {} agree", text, count(Status::agrees));
}

/// As a code span, so that no name is taken for markup, a link or a mention.
std::string markdown_text(const std::string& text) {
  if (text.empty()) return "";
  std::string body;
  for (const char c : printable(valid_utf8(text))) body += c == '|' ? "\\|" : std::string(1, c);
  std::string fence = "`";
  while (body.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0} {1} {0}", fence, body);
}

}  // namespace

std::string summary_text(const Outcome& outcome, const std::string& where) {
  const RunAbout& about = outcome.about;
  std::string facts = fmt::format("{:.{}f} s", about.seconds, about.seconds < 10 ? 1 : 0);
  if (about.resumed > 0) facts += fmt::format(", {} resumed", with_commas(about.resumed));
  if (about.shard.count > 1)
    facts += fmt::format(", shard {}/{}", about.shard.index, about.shard.count);
  std::string text = fmt::format("{}  {} ({}); {}\n", headline(verdict_of(outcome.exit_status)),
                                 counts_text(outcome), facts, printable(where));
  for (const Section& section : sections_of(outcome, kMostLinesPrinted)) {
    if (section.word == "known") continue;
    for (const Row& row : section.rows) {
      text += fmt::format("  {}  {}", section.word, printable(row.id));
      if (section.word != "fixed")
        text += fmt::format("  {}: {}", row.verdict, printable(row.summary));
      text += "\n";
    }
    if (section.left_out > 0) {
      text += fmt::format("  and {} more {}\n", with_commas(section.left_out), section.word);
    }
  }
  for (size_t i = 0; i < std::min(about.problems.size(), kMostLinesPrinted); ++i) {
    text += fmt::format("  problem: {}\n", printable(about.problems[i]));
  }
  return text;
}

std::string summary_markdown(const Outcome& outcome) {
  const RunAbout& about = outcome.about;
  std::string text =
      fmt::format("## assay: {}\n\n{}: {}.\n", to_string(verdict_of(outcome.exit_status)),
                  markdown_text(about.suite), counts_text(outcome));
  for (size_t i = 0; i < std::min(about.problems.size(), kMostRowsInTable); ++i) {
    text += fmt::format("{}- {}\n", i == 0 ? "\n### Problems\n\n" : "",
                        markdown_text(about.problems[i]));
  }
  for (const Section& section : sections_of(outcome, kMostRowsInTable)) {
    if (section.rows.empty()) continue;
    text += fmt::format("\n### {}\n\n| Case | Verdict | Where |\n|---|---|---|\n", section.title);
    for (const Row& row : section.rows) {
      text += fmt::format("| {} | {} | {} |\n", markdown_text(row.id), row.verdict,
                          markdown_text(row.summary));
    }
    if (section.left_out > 0) {
      text += fmt::format("\nAnd {} more in results.json.\n", with_commas(section.left_out));
    }
  }
  return text;
}

}  // namespace assay::suite
