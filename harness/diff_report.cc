#include "harness/diff_report.h"

#include <algorithm>
#include <cmath>

#include "harness/json.h"
#include "ir/strings.h"

namespace assay {
namespace {

constexpr size_t kDiffTensorsShown = 10;
constexpr size_t kDiffTensorsInDetail = 3;
constexpr size_t kDiffTextShown = 120;

bool is_exact(const Tolerance& tolerance) { return tolerance.atol == 0 && tolerance.rtol == 0; }

Verdict verdict_of(const FileDiff& diff) {
  if (diff.tensors.empty()) return Verdict::inconclusive;
  return std::ranges::any_of(diff.tensors, &TensorDiff::is_wrong) ? Verdict::wrong
                                                                  : Verdict::agrees;
}

/// The largest error over what the tolerance allows there. Above 1 is wrong.
double diff_score(const TensorDiff& tensor) {
  if (!tensor.mismatch.empty() || !tensor.metrics) return HUGE_VAL;
  return tensor.metrics->worst.empty() ? 0 : tensor.metrics->worst[0].score;
}

bool is_worse_diff(const TensorDiff* x, const TensorDiff* y) {
  const auto gravity = [](const TensorDiff& tensor) {
    const bool has_error = tensor.metrics && !tensor.metrics->worst.empty();
    return std::tuple(!tensor.mismatch.empty(), diff_score(tensor),
                      has_error ? tensor.metrics->worst[0].error : 0);
  };
  return gravity(*x) > gravity(*y);
}

std::string shortened(std::string_view text) {
  return printable(text.substr(0, kDiffTextShown)) + (text.size() > kDiffTextShown ? "..." : "");
}

/// With enough digits to tell it from any neighbour.
std::string scalar_text(const Tensor& scalar) {
  const DType type = scalar.dtype();
  if (type == DType::string) return "\"" + shortened(interned(scalar.int_at(0))) + "\"";
  if (type == DType::boolean) return scalar.int_at(0) != 0 ? "true" : "false";
  if (type == DType::u64) return std::to_string(static_cast<uint64_t>(scalar.int_at(0)));
  if (is_integer(type)) return std::to_string(scalar.int_at(0));
  if (type == DType::f64) return fmt::format("{}", scalar.at(0));
  return fmt::format("{}", static_cast<float>(scalar.at(0)));
}

std::string element_place(const ElementError& element) {
  return (element.item.empty() ? "" : "item " + list_text(element.item) + " ") +
         list_text(element.index);
}

/// Two digits, rounded up, so that the printed tolerance passes too.
std::string tolerance_text(double least) {
  if (least == 0) return "0";
  std::string nearest = fmt::format("{:.1e}", least);
  if (std::strtod(nearest.c_str(), nullptr) >= least) return nearest;
  const double last_digit = std::pow(10.0, std::stoi(nearest.substr(nearest.find('e') + 1)) - 1);
  return fmt::format("{:.1e}", std::strtod(nearest.c_str(), nullptr) + last_digit);
}

/// The smallest of each that passes everything beside the other as given. Infinite if none does.
Tolerance passing_tolerance(const FileDiff& diff) {
  Tolerance least;
  for (const TensorDiff& tensor : diff.tensors) {
    if (!tensor.mismatch.empty() || !tensor.metrics || tensor.metrics->non_finite > 0) {
      return {HUGE_VAL, HUGE_VAL};
    }
    least.atol = std::max(least.atol, tensor.metrics->smallest_atol);
    least.rtol = std::max(least.rtol, tensor.metrics->smallest_rtol);
  }
  return least;
}

std::string passing_tolerance_line(const FileDiff& diff) {
  const Tolerance least = passing_tolerance(diff);
  if (!std::isfinite(least.atol)) return "no tolerance would pass";
  const auto beside = [](std::string_view option, double given) {
    return given == 0 ? "" : fmt::format(" {} {}", option, given);
  };
  const std::string by_atol =
      "--atol " + tolerance_text(least.atol) + beside("--rtol", diff.tolerance.rtol);
  const std::string by_rtol =
      "--rtol " + tolerance_text(least.rtol) + beside("--atol", diff.tolerance.atol);
  const bool has_rtol = least.rtol > 0 && std::isfinite(least.rtol);
  const std::string start = "smallest tolerance that passes: ";
  if (!has_rtol) return start + by_atol;
  return start + (least.atol > 0 ? by_atol + ", or " : "") + by_rtol;
}

std::string metrics_line(const Metrics& metrics) {
  if (!metrics.largest || metrics.largest->a.dtype() == DType::string) return "";
  std::string line = fmt::format("    max error {:.1e} at {}", metrics.largest->error,
                                 element_place(*metrics.largest));
  if (std::isfinite(metrics.cosine)) line += fmt::format("   cosine {:.8f}", metrics.cosine);
  if (std::isfinite(metrics.snr_db)) line += fmt::format("   SNR {:.1f} dB", metrics.snr_db);
  return line + "\n";
}

std::string tensor_diff_text(const TensorDiff& tensor, bool with_slot, bool with_elements) {
  std::string text = "  " + bold(shortened(tensor.name));
  if (with_slot) text += fmt::format("  case {} step {}", tensor.slot.case_index, tensor.slot.step);
  if (tensor.slot.role != Role::unstated) text += "  (" + to_string(tensor.slot.role) + ")";
  text += "  " + (tensor.mismatch.empty() ? tensor.type : printable(tensor.mismatch));
  if (!tensor.metrics) return text + "\n";

  const Metrics& metrics = *tensor.metrics;
  if (metrics.differing == 0) return text + "  with equal values\n";
  text += fmt::format("  {} of {} differ{}", with_commas(metrics.differing),
                      count_of(metrics.size, "element"), metrics.differing == 1 ? "s" : "");
  if (metrics.failing != metrics.differing && metrics.failing > 0) {
    text += fmt::format(", {} beyond the tolerance", with_commas(metrics.failing));
  }
  if (metrics.non_finite > 0) {
    text += fmt::format(", {} by NaN or infinity", with_commas(metrics.non_finite));
  }
  text += "\n" + metrics_line(metrics);
  for (const ElementError& element : metrics.worst) {
    if (!with_elements || element.score <= 1) break;
    text += fmt::format("    {}: {} against {}\n", element_place(element), scalar_text(element.a),
                        scalar_text(element.b));
  }
  return text;
}

std::string diff_headline(const FileDiff& diff) {
  const Verdict verdict = verdict_of(diff);
  const std::string start =
      fmt::format("{}  {} against {}: ", headline(verdict), printable(diff.a), printable(diff.b));
  if (verdict == Verdict::inconclusive) return start + "neither holds any results";
  const std::string total = count_of(std::ssize(diff.tensors), "tensor");
  const std::string within =
      fmt::format("atol {}, rtol {}", diff.tolerance.atol, diff.tolerance.rtol);
  if (verdict == Verdict::agrees) {
    return start + total + (is_exact(diff.tolerance) ? " equal" : " within " + within);
  }
  const int64_t wrong = std::ranges::count_if(diff.tensors, &TensorDiff::is_wrong);
  return fmt::format("{}{} of {} differ{} ({})", start, with_commas(wrong), total,
                     wrong == 1 ? "s" : "", is_exact(diff.tolerance) ? "exact" : within);
}

std::string diff_text(const FileDiff& diff) {
  const bool is_wrong = verdict_of(diff) == Verdict::wrong;
  std::vector<const TensorDiff*> listed;
  bool has_slots = false;
  for (const TensorDiff& tensor : diff.tensors) {
    if (is_wrong ? tensor.is_wrong() : diff_score(tensor) > 0) listed.push_back(&tensor);
    has_slots = has_slots || tensor.slot.case_index != 0 || tensor.slot.step != 0;
  }
  std::ranges::stable_sort(listed, is_worse_diff);

  std::string text = diff_headline(diff) + "\n" + (listed.empty() ? "" : "\n");
  const size_t shown = std::min(listed.size(), is_wrong ? kDiffTensorsShown : kDiffTensorsInDetail);
  for (size_t i = 0; i < shown; ++i) {
    text += tensor_diff_text(*listed[i], has_slots, i < kDiffTensorsInDetail);
  }
  if (listed.size() > shown) {
    text += fmt::format("  and {} more; --json lists all\n", listed.size() - shown);
  }
  if (!listed.empty()) text += "\n  " + passing_tolerance_line(diff) + "\n";
  for (const std::string& note : diff.notes) text += "  note: " + printable(note) + "\n";
  return text;
}

Json tensor_diff_json(const TensorDiff& tensor) {
  Json json;
  json["name"] = tensor.name;
  json["verdict"] = to_string(tensor.is_wrong() ? Verdict::wrong : Verdict::agrees);
  json["score"] = number_json(diff_score(tensor));
  const bool is_measured = tensor.metrics && tensor.metrics->non_finite == 0;
  json["max_abs_error"] = number_json(is_measured ? tensor.metrics->max_abs_error() : HUGE_VAL);
  json["case"] = tensor.slot.case_index;
  json["step"] = tensor.slot.step;
  if (tensor.slot.role != Role::unstated) json["role"] = to_string(tensor.slot.role);
  if (!tensor.mismatch.empty()) json["mismatch"] = tensor.mismatch;
  if (!tensor.metrics) return json;

  const Metrics& metrics = *tensor.metrics;
  json["elements"] = metrics.size;
  json["differing"] = metrics.differing;
  json["beyond_tolerance"] = metrics.failing;
  json["non_finite"] = metrics.non_finite;
  json["cosine"] = metrics.cosine;
  json["snr_db"] = number_json(metrics.snr_db);
  json["worst"] = Json::array();
  for (const ElementError& element : metrics.worst) {
    Json& entry = json["worst"].emplace_back();
    if (!element.item.empty()) entry["item"] = element.item;
    entry["index"] = element.index;
    entry["a"] = scalar_text(element.a);
    entry["b"] = scalar_text(element.b);
    entry["error"] = number_json(element.error);
  }
  return json;
}

std::string diff_json(const FileDiff& diff) {
  Json json;
  json["verdict"] = to_string(verdict_of(diff));
  json["outputs"] = Json::array();
  for (const TensorDiff& tensor : diff.tensors) json["outputs"].push_back(tensor_diff_json(tensor));
  // Tensor files know no nodes or passes to blame.
  json["first_wrong"] = nullptr;
  json["wrong"] = Json::array();
  json["passes"] = Json::array();
  json["a"] = diff.a;
  json["b"] = diff.b;
  json["atol"] = diff.tolerance.atol;
  json["rtol"] = diff.tolerance.rtol;
  const Tolerance least = passing_tolerance(diff);
  json["smallest_atol"] = number_json(least.atol);
  json["smallest_rtol"] = number_json(least.rtol);
  json["notes"] = diff.notes;
  return dump(json);
}

}  // namespace

Report report_diff(const FileDiff& diff) {
  return {static_cast<int>(verdict_of(diff)), diff_text(diff), diff_json(diff)};
}

}  // namespace assay
