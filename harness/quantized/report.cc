#include "harness/quantized/report.h"

#include <algorithm>

#include "harness/json.h"

namespace assay {
namespace {

constexpr size_t kMostLayersListed = 12;
// An output of zeros has 0 dB. An honest softmax dips below 8 dB in single cases, so an output is
// doubted only if the error has half the energy of the values in every case.
constexpr double kLeastResemblanceDb = 3;

struct Objection {
  Verdict verdict = Verdict::agrees;
  std::string reason;
};

Objection objection_to(const LayerError& output, bool has_tolerance) {
  if (!output.mismatch.empty()) return {Verdict::wrong, output.mismatch};
  if (has_tolerance) {
    if (output.beyond_tolerance == 0) return {};
    return {Verdict::wrong, count_of(output.beyond_tolerance, "element") + " beyond the tolerance"};
  }
  if (output.best_snr_db >= kLeastResemblanceDb) return {};
  return {Verdict::inconclusive,
          "it hardly resembles the original's: the conversion is faulty, or the inputs are unlike "
          "the calibration data"};
}

std::string figure(double value, int decimals) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

/// Converters join the names of fused layers, and the end is what tells them apart.
std::string short_name(const std::string& name) {
  constexpr size_t kLongest = 44;
  if (name.size() <= kLongest) return printable(name);
  return printable(name.substr(0, kLongest - 13) + "..." + name.substr(name.size() - 10));
}

const SourceNode* node_of(const ModelPair& models, const LayerError& layer) {
  const Model& model = models.quantized.model;
  if (layer.twin == kNone || model.tensors[layer.twin].producer == kNone) return nullptr;
  return &model.nodes[model.tensors[layer.twin].producer];
}

std::string layer_table(const ModelPair& models, const std::vector<LayerError>& layers) {
  constexpr const char* kRow = "  {:>6} {:>5}  {:>7}  {:>5} {:>5}  {:>9}  {}\n";
  std::string text =
      fmt::format(kRow, "SNR dB", "lost", "cosine", "top-1", "top-5", "max error", "layer");
  size_t listed = 0;
  size_t left_out = 0;
  for (const LayerError& layer : layers) {
    if (!layer.mismatch.empty()) continue;
    if (++listed > kMostLayersListed && !layer.is_output) {
      ++left_out;
      continue;
    }
    const SourceNode* node = node_of(models, layer);
    text += fmt::format(
        kRow, figure(layer.snr_db, 1), figure(layer.lost_db, 1), figure(layer.cosine, 5),
        figure(layer.top1_match, 2), figure(layer.top5_match, 2),
        fmt::format("{:.2e}", layer.max_abs_error),
        fmt::format("{}{}{}",
                    node != nullptr ? fmt::format("#{} {} ", node->index, printable(node->op)) : "",
                    short_name(models.original.tensors[layer.tensor].name),
                    layer.is_output ? " (output)" : ""));
  }
  if (left_out > 0) text += fmt::format("  and {} more, which --json lists\n", left_out);
  return text;
}

Json layer_json(const ModelPair& models, const LayerError& layer) {
  Json entry{{"name", models.original.tensors[layer.tensor].name}, {"is_output", layer.is_output}};
  if (const SourceNode* node = node_of(models, layer)) {
    entry["index"] = node->index;
    entry["op"] = node->op;
  }
  if (!layer.mismatch.empty()) {
    entry["mismatch"] = layer.mismatch;
    return entry;
  }
  for (const auto& [key, value] : {std::pair("snr_db", layer.snr_db),
                                   {"lost_db", layer.lost_db},
                                   {"cosine", layer.cosine},
                                   {"top1_match", layer.top1_match},
                                   {"top5_match", layer.top5_match},
                                   {"max_abs_error", layer.max_abs_error}}) {
    entry[key] = number_json(value);
  }
  return entry;
}

}  // namespace

Report report_quantization(const Report& on_backend, const ModelPair& models,
                           const std::vector<LayerError>& layers, bool has_tolerance) {
  const auto backend_verdict = static_cast<Verdict>(on_backend.exit_status);
  Verdict verdict = backend_verdict;
  Json report = Json::parse(on_backend.json);
  Json rows = Json::array();
  std::string objections;
  for (const LayerError& layer : layers) {
    rows.push_back(layer_json(models, layer));
    const Objection objection = layer.is_output ? objection_to(layer, has_tolerance) : Objection{};
    if (objection.verdict == Verdict::agrees) continue;
    if (verdict != Verdict::wrong) verdict = objection.verdict;
    const std::string note =
        fmt::format("{}: {}", models.original.tensors[layer.tensor].name, objection.reason);
    objections += fmt::format("  {}\n", printable(note));
    report["notes"].push_back(note);
    for (Json& output : report["outputs"]) {
      if (layer.twin == kNone || output["verdict"] == "wrong") continue;
      if (output["name"] == models.quantized.model.tensors[layer.twin].name)
        output["verdict"] = to_string(objection.verdict);
    }
  }
  report["verdict"] = to_string(verdict);
  report["quantization"] = {{"original", models.original.path},
                            {"backend_verdict", to_string(backend_verdict)},
                            {"layers", rows}};

  const std::string original = printable(models.original.path);
  std::string text;
  if (!objections.empty()) {
    text = fmt::format("{}  {} against {}\n\n{}\nBy itself: ", headline(verdict),
                       printable(models.quantized.model.path), original, objections);
  }
  text += fmt::format(
      "{}\nQuantization error against {}, worst layers first{}:\n{}", on_backend.text, original,
      has_tolerance ? "" : " (--atol and --rtol would bound it)", layer_table(models, layers));
  return {static_cast<int>(verdict), text, dump(report)};
}

}  // namespace assay
