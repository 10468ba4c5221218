#include "harness/suite/case.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "harness/digest.h"
#include "harness/json.h"

namespace assay::suite {
namespace {

constexpr double kRequestsInCase = 5;
constexpr double kLeastCaseSeconds = 60;
constexpr size_t kLongestNote = 200;
constexpr size_t kLongestFileStem = 100;

/// Fields in a fixed order: see `line_format`.
class LineWriter {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  std::string line;

 private:
  void put(const std::string& text) {
    const auto is_escaped = [](unsigned char c) { return c < ' ' || c == '%' || c > '~'; };
    for (std::string_view rest = text; !rest.empty();) {
      const size_t plain = std::ranges::find_if(rest, is_escaped) - rest.begin();
      line += rest.substr(0, plain);
      if (plain == rest.size()) break;
      line += fmt::format("%{:02x}", static_cast<unsigned char>(rest[plain]));
      rest.remove_prefix(plain + 1);
    }
    line += '\t';
  }
  void put(const std::optional<double>& number) { (*this)(!!number, number.value_or(0)); }
  void put(const Fault& fault) { (*this)(fault.kind, fault.where); }
  void put(Kind kind) { put(static_cast<int>(kind)); }
  template <class Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }
  template <class Number>
  void put(Number number) {
    line += fmt::format("{}\t", +number);
  }
};

class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}
  template <class... Values>
  void operator()(Values&... values) {
    (take(values), ...);
  }
  void finish() const { require(rest_.empty(), "a line has too many fields"); }

 private:
  std::string_view field() {
    const size_t end = rest_.find('\t');
    require(end != std::string_view::npos, "a line has too few fields");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }
  template <class Number, class... Base>
  static Number parse(std::string_view text, Base... base) {
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
    require(error == std::errc() && end == text.end(), "a line has a damaged number");
    return number;
  }

  void take(std::string& text) {
    text.clear();
    std::string_view escaped = field();
    for (size_t at = 0; (at = escaped.find('%')) != std::string_view::npos;) {
      text += escaped.substr(0, at);
      text += static_cast<char>(parse<int>(escaped.substr(at + 1, 2), 16));
      escaped.remove_prefix(std::min(at + 3, escaped.size()));
    }
    text += escaped;
  }
  void take(bool& flag) { flag = parse<int>(field()) != 0; }
  void take(Kind& kind) { kind = static_cast<Kind>(parse<int>(field())); }
  void take(Fault& fault) { (*this)(fault.kind, fault.where); }
  void take(std::optional<double>& number) {
    const bool is_set = parse<int>(field()) != 0;
    number = parse<double>(field());
    if (!is_set) number.reset();
  }
  template <class Item>
  void take(std::vector<Item>& items) {
    items.clear();
    for (auto count = parse<size_t>(field()); count > 0; --count) take(items.emplace_back());
  }
  template <class Number>
  void take(Number& number) {
    number = parse<Number>(field());
  }

  std::string_view rest_;
};

void visit_settings(auto& one, auto& visit) {
  auto& work = one.options.workload;
  auto& backend = one.options.backend;
  visit(one.id, one.backend, one.kind, one.finds_inputs, one.tool, one.passes, one.results,
        one.problem, one.repeat, one.case_timeout, one.resource, one.watch);
  visit(work.model, work.signature, work.outputs, work.inputs, work.seed, work.samples, work.shapes,
        work.steps, work.carry, work.rounding, work.weights);
  visit(backend.spec, backend.python, backend.via, backend.precision, backend.timeout_seconds);
  visit(one.options.against, one.options.outputs_only, one.options.atol, one.options.rtol);
}

void visit_case(auto& one, auto& visit) {
  visit(one.keep);  // first, for the Dask adapter
  visit_settings(one, visit);
  visit(one.folder, one.cache, one.cache_bytes, one.earlier_stamp);
}

void visit_result(auto& result, auto& visit) {
  visit(result.id, result.model, result.backend, result.exit_status, result.faults, result.is_flaky,
        result.fault_notes, result.command, result.has_tensors, result.skipped_of, result.report);
  visit(result.position, result.stamp, result.is_unchanged, result.is_final, result.seconds,
        result.reference_runs, result.cached_runs);
}

}  // namespace

double SuiteCase::time_limit() const {
  if (case_timeout > 0) return case_timeout;
  return std::max(kLeastCaseSeconds, kRequestsInCase * options.backend.timeout_seconds);
}

CaseResult stopped_result(const SuiteCase& one, int exit_status, const std::string& how,
                          const std::string& message) {
  CaseResult result{one.id, one.options.workload.model, one.backend, exit_status};
  const bool is_backends = exit_status == static_cast<int>(Verdict::failed);
  result.faults = {{is_backends ? "failed" : "error", how}};
  result.fault_notes = {first_line(message)};
  result.report = dump_line({{"outputs", Json::array()},
                             {"first_wrong", nullptr},
                             {"wrong", Json::array()},
                             {"passes", Json::array()},
                             {"error", message},
                             {"text", message}});
  return result;
}

std::string first_line(const std::string& message) {
  size_t end = message.find('\n');
  // A line that ends in a colon only announces the next.
  if (end != std::string::npos && end > 0 && message[end - 1] == ':') {
    const size_t next = std::min(message.find_first_not_of("\n ", end), message.size());
    return first_line(message.substr(0, end) + " " + message.substr(next));
  }
  end = std::min(end, message.size());
  return end <= kLongestNote ? message.substr(0, end) : message.substr(0, kLongestNote) + "...";
}

std::string settings_text(const SuiteCase& one) {
  LineWriter writer;
  visit_settings(one, writer);
  return writer.line;
}

std::string encode(const SuiteCase& one) {
  LineWriter writer;
  visit_case(one, writer);
  return writer.line;
}

std::string encode(const CaseResult& result) {
  LineWriter writer;
  visit_result(result, writer);
  return writer.line;
}

SuiteCase decode_case(std::string_view line) {
  SuiteCase one;
  LineReader reader(line);
  visit_case(one, reader);
  reader.finish();
  return one;
}

CaseResult decode_result(std::string_view line) {
  CaseResult result;
  LineReader reader(line);
  visit_result(result, reader);
  reader.finish();
  return result;
}

std::string line_format() {
  return ASSAY_VERSION "-" + Digest().add(encode(SuiteCase())).add(encode(CaseResult())).hex();
}

int worse_status(int first, int second) {
  constexpr std::array kWorstFirst = {1, 3, kExitBadInput, 4, 0};
  return std::ranges::find(kWorstFirst, first) < std::ranges::find(kWorstFirst, second) ? first
                                                                                        : second;
}

Verdict verdict_of(int exit_status) {
  return exit_status == kExitBadInput ? Verdict::inconclusive : static_cast<Verdict>(exit_status);
}

std::string tensors_path(const std::string& id) {
  std::string stem = id.substr(0, kLongestFileStem);
  const auto is_odd = [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; };
  std::ranges::replace_if(stem, is_odd, '_');
  stem.erase(0, stem.find_first_not_of("._"));
  return fmt::format("failures/{}-{:.12}.h5", stem, Digest().add(id).hex());
}

}  // namespace assay::suite
