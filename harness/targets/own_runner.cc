#include "harness/targets/own_runner.h"

#include <algorithm>

#include "backend/refusal.h"
#include "backend/templates.h"
#include "harness/json.h"
#include "harness/subject.h"
#include "harness/targets/checks.h"
#include "harness/targets/file_backend.h"

namespace assay {
namespace targets {
namespace {

struct CheckResult {
  std::string state = "ok";  // or "wrong", "failed", "refused" or "skipped"
  std::string detail;
};

CheckResult attempt(const Check& check) {
  try {
    check.run();
    return {};
  } catch (const WrongAnswer& error) {
    return {"wrong", error.what()};
  } catch (const BackendRefusal& error) {
    return {check.may_be_refused ? "refused" : "failed", error.what()};
  } catch (const Unsupported& error) {
    return {"skipped", error.what()};
  } catch (const BackendFailure& error) {
    return {"failed", error.what()};
  } catch (const InvalidInput& error) {
    return {"failed", error.what()};
  }
}

std::string check_line(const Check& check, const CheckResult& result) {
  std::string line = fmt::format("  {:<8} {:<8} {}\n", result.state, check.group, check.name);
  if (result.detail.empty()) return line;
  const bool is_fault = result.state == "wrong" || result.state == "failed";
  const std::string detail =
      is_fault ? result.detail : result.detail.substr(0, result.detail.find('\n')).substr(0, 160);
  return fmt::format("{}{:20}{}\n", line, "", printable(detail, true));
}

}  // namespace
}  // namespace targets

Report template_report(const std::string& name) {
  const std::string source = runner_template(name);
  return {0, source, dump({{"template", name}, {"source", source}})};
}

Report test_backend(const BackendOptions& options, const Progress& progress) {
  const std::unique_ptr<Backend> backend = start_backend(options, "");
  const BackendOffer offer = backend->offer();
  require(!offer.info.name.empty(), "--test takes a runner or a file: tool, which {} is not",
          options.spec);
  std::vector<targets::Check> checks;
  if (!options.spec.starts_with(kFilePrefix)) checks = targets::framing_checks(options);
  const std::vector<targets::Check> on_models = targets::model_checks(*backend, offer.formats);
  checks.insert(checks.end(), on_models.begin(), on_models.end());

  std::map<std::string, int> counts;
  std::string lines;
  Json entries = Json::array();
  for (const targets::Check& check : checks) {
    if (progress) progress(check.group + ": " + check.name);
    backend->revive();
    const targets::CheckResult result = targets::attempt(check);
    ++counts[result.state];
    lines += targets::check_line(check, result);
    entries.push_back({{"group", check.group},
                       {"name", check.name},
                       {"state", result.state},
                       {"detail", result.detail}});
  }
  if (on_models.empty()) lines += "  no model was run: the checks need onnx, tflite or circle\n";
  const Verdict verdict = counts.contains("wrong")    ? Verdict::wrong
                          : counts.contains("failed") ? Verdict::failed
                          : on_models.empty()         ? Verdict::inconclusive
                                                      : Verdict::agrees;
  return {static_cast<int>(verdict),
          fmt::format("{}  {}: {} of {} checks pass\n\n{}", headline(verdict),
                      printable(offer.info.name + " " + offer.info.version), counts["ok"],
                      checks.size(), lines),
          dump({{"verdict", to_string(verdict)}, {"name", offer.info.name}, {"checks", entries}})};
}

}  // namespace assay
