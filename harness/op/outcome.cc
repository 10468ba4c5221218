#include "harness/op/outcome.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/explain/numbers.h"

namespace assay::op {
namespace {

using diagnosis::element_text;
using diagnosis::index_text;
using Row = std::vector<std::string>;

constexpr int64_t kMostColumns = 16;
constexpr int64_t kMostColumnsOfMany = 8;
constexpr int64_t kMostRows = 16;
constexpr int64_t kMostRowsOfMany = 4;

/// Further apart than any honest rounding of a smooth function leaves them.
bool is_a_jump(const Tensor& truth, const Tensor& got, int64_t i) {
  if (!is_float(truth.dtype())) return truth.int_at(i) != got.int_at(i);
  const double a = truth.at(i);
  const double b = got.at(i);
  if (a == b || (std::isnan(a) && std::isnan(b))) return false;
  return !(std::abs(a - b) < 64 * unit_roundoff(truth.dtype()) * std::max(std::abs(a), 1e-30));
}

std::string aligned(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) text += fmt::format("  {:{}}", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

/// One result, as the reference and each backend gave it.
class ResultTable {
 public:
  ResultTable(const Outcome& outcome, size_t output) : truth_(flattened(outcome.truth[output])) {
    for (const BackendOutcome& backend : outcome.backends) {
      const Score* score = backend.score(output);
      if (score == nullptr) continue;
      const std::string label = printable(backend.label);
      if (!score->mismatch.empty()) {
        notes_ += fmt::format("  ! {}: {}\n", label, printable(score->mismatch));
        continue;
      }
      const Side& side = sides_.emplace_back(Side{label, flattened(backend.got(output)), score});
      if (!score->wrong.empty()) note_wrong(side);
      left_out_ = std::max(left_out_, score->left_out);
      for (int64_t i = 0; (outcome.has_step || left_out_ > 0) && i < truth_.size(); ++i) {
        if (mark(side, i, true) == '*') jumps.insert(i);
      }
    }
    if (focus_ < 0) focus_ = jumps.empty() ? 0 : *jumps.begin();
  }

  std::set<int64_t> jumps;  // legal, but far from the true value
  bool has_open_elements() const { return left_out_ > 0; }

  std::string text() const {
    if (truth_.size() == 0) return notes_;
    const int64_t columns = truth_.rank() == 0 ? 1 : truth_.dim(-1);
    const int64_t rows = truth_.size() / columns;
    const int64_t shown_columns = columns <= kMostColumns ? columns : kMostColumnsOfMany;
    const int64_t shown_rows = rows <= kMostRows ? rows : kMostRowsOfMany;
    const auto start = [](int64_t focus, int64_t shown, int64_t all) {
      return std::clamp<int64_t>(focus - shown / 2, 0, all - shown);
    };
    const int64_t first_column = start(focus_ % columns, shown_columns, columns);
    const int64_t first_row = start(focus_ / columns, shown_rows, rows);
    const bool is_cut = shown_rows < rows || shown_columns < columns;
    std::vector<Row> table;
    for (int64_t row = first_row; row < first_row + shown_rows; ++row) {
      const int64_t first = row * columns + first_column;
      const auto add = [&](const Side& side) {
        Row& cells = table.emplace_back();
        if (rows > 1 || is_cut)
          cells.push_back(side.score == nullptr ? index_text(truth_, first) : "");
        if (!sides_.empty()) cells.push_back(side.label);
        for (int64_t i = first; i < first + shown_columns; ++i) {
          cells.push_back(element_text(side.values, i));
          if (const char c = mark(side, i, jumps.contains(i)); c != 0) cells.back() += c;
        }
        if (first_column + shown_columns < columns) cells.emplace_back("...");
      };
      add({"true", truth_});
      std::ranges::for_each(sides_, add);
    }
    const std::string cut =
        fmt::format("  ({} of {}; --json gives more)\n", shown_rows * shown_columns,
                    count_of(truth_.size(), "element"));
    return aligned(table) + (is_cut ? cut : "") + notes_;
  }

 private:
  struct Side {
    std::string label;
    Tensor values;
    const Score* score = nullptr;
  };

  char mark(const Side& side, int64_t i, bool may_jump) const {
    if (side.score == nullptr) return 0;
    if (std::ranges::binary_search(side.score->wrong, i)) return '!';
    return may_jump && is_a_jump(truth_, side.values, i) ? '*' : 0;
  }

  void note_wrong(const Side& side) {
    const int64_t at = side.score->worst_at;
    if (focus_ < 0) focus_ = at;
    notes_ += fmt::format("  ! {}: {} of {} wrong; {}: got {}, true {}", side.label,
                          with_commas(std::ssize(side.score->wrong)),
                          count_of(truth_.size(), "element"), index_text(truth_, at),
                          element_text(side.values, at), element_text(truth_, at));
    const bool is_rounded = is_float(truth_.dtype()) && std::isfinite(side.score->worst);
    notes_ += is_rounded ? fmt::format(", rounding explains {:.2g}\n", side.score->envelope) : "\n";
  }

  Tensor truth_;
  std::vector<Side> sides_;
  std::string notes_;
  int64_t focus_ = -1;
  int64_t left_out_ = 0;
};

std::string why_legal(const Model& model, const Outcome& outcome, const ResultTable& table) {
  if (table.has_open_elements()) return "the format leaves this result open";
  if (outcome.is_quantized) return "another rounding of the same real value, which is legal";
  const std::string tie = coordinate_on_step(model, outcome.inputs, *table.jumps.begin());
  if (!tie.empty()) return tie + ": both neighbours are legal";
  return "rounding can move its operand across a step: either side is legal";
}

}  // namespace

Tensor BackendOutcome::got(size_t output) const {
  return score(output) == nullptr ? Tensor() : findings.trials[0].got[output];
}

const Score* BackendOutcome::score(size_t output) const {
  return findings.trials.empty() ? nullptr : &findings.trials[0].scores[output];
}

const BackendOutcome* Outcome::worst() const {
  for (const Verdict verdict : {Verdict::wrong, Verdict::failed, Verdict::inconclusive}) {
    const auto found = std::ranges::find(backends, verdict, &BackendOutcome::verdict);
    if (found != backends.end()) return &*found;
  }
  return backends.empty() ? nullptr : backends.data();
}

std::string outcome_text(const Model& model, const Outcome& outcome) {
  std::string text = outcome.backends.empty() ? "" : headline(outcome.worst()->verdict) + "  ";
  for (size_t i = 0; i < outcome.truth.size(); ++i) {
    const ResultTable table(outcome, i);
    const auto jumps = std::ssize(table.jumps);
    text += fmt::format("{} {}", printable(model.tensors[model.outputs[i]].name), outcome.truth[i]);
    if (jumps > 0) {
      text += fmt::format("; {} {} {}", count_of(jumps, "element"), jumps == 1 ? "is" : "are",
                          table.has_open_elements() ? "left open" : "on a step");
    }
    text += "\n" + table.text();
    if (jumps > 0) text += fmt::format("  * {}\n", why_legal(model, outcome, table));
  }
  for (const BackendOutcome& backend : outcome.backends) {
    if (backend.verdict != Verdict::failed && backend.verdict != Verdict::inconclusive) continue;
    text += fmt::format("  {} {}\n", printable(backend.label),
                        backend.verdict == Verdict::failed
                            ? "failed: " + printable(backend.findings.failure, true)
                            : "is inconclusive: these values check nothing");
  }
  return text;
}

}  // namespace assay::op
